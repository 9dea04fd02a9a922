package jfr

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/vtdiag/vtdiag/internal/jvm/jfrchunk"
)

// The ids of the classes that a Writer declares.
const (
	idStart = iota + 2
	idEnd
	idPinned
	idSubmitFailed
	idPinBegan
	idSymbol
	idThread
	idLoader
	idClass
	idMethod
	idStack
	idContext
	idFinding
	idExit
)

const (
	timeField  = "startTime:long@jdk.jfr.Timestamp "
	spanField  = "duration:long@jdk.jfr.Timespan "
	taskFields = "eventThread:*java.lang.Thread javaThreadId:long parentOffset:long "
	pinFields  = timeField + spanField + "eventThread:*java.lang.Thread stackTrace:*jdk.types.StackTrace " +
		"blockingOperation:*jdk.types.Symbol pinnedReason:*jdk.types.Symbol carrierThread:*java.lang.Thread " +
		"taskAge:long@jdk.jfr.Timespan context:*vtdiag.Context"
)

// A class is a type that the metadata declares.
type class struct{ name, super, fields string }

// schema lists the classes from id 2 on. A field is "name:class", where the class
// may have "*" for a key in its pool, "[]" for an array, and "@" and a unit of ticks.
// The fields that the JDK's classes lack come last in each.
var schema = []class{
	{"jdk.VirtualThreadStart", eventSuper, timeField + taskFields},
	{"jdk.VirtualThreadEnd", eventSuper, timeField + spanField + taskFields + "outcome:*jdk.types.Symbol"},
	{"jdk.VirtualThreadPinned", eventSuper, pinFields},
	{"jdk.VirtualThreadSubmitFailed", eventSuper, timeField + taskFields +
		"stackTrace:*jdk.types.StackTrace exceptionMessage:*jdk.types.Symbol context:*vtdiag.Context"},
	{jfrchunk.PinBeganClass, eventSuper, pinFields},
	{jfrchunk.SymbolClass, "", "string:java.lang.String"},
	{jfrchunk.ThreadClass, "", "osName:*jdk.types.Symbol osThreadId:long javaName:*jdk.types.Symbol " +
		"javaThreadId:long group:*jdk.types.ThreadGroup virtual:boolean pid:long scope:long parent:long"},
	{"jdk.types.ClassLoader", "", "type:*java.lang.Class name:*jdk.types.Symbol"},
	{jfrchunk.ClassClass, "", "classLoader:*jdk.types.ClassLoader name:*jdk.types.Symbol modifiers:int hidden:boolean"},
	{jfrchunk.MethodClass, "", "type:*java.lang.Class name:*jdk.types.Symbol descriptor:*jdk.types.Symbol " +
		"modifiers:int hidden:boolean file:*jdk.types.Symbol"},
	{jfrchunk.StackClass, "", "truncated:boolean frames:[]jdk.types.StackFrame"},
	{jfrchunk.ContextClass, "", "ongoing:boolean atLeast:boolean reason:*jdk.types.Symbol " +
		"detail:*jdk.types.Symbol site:jdk.types.StackFrame createdBy:jdk.types.StackFrame labels:java.lang.String " +
		"holder:jdk.types.StackFrame remedy:*jdk.types.Symbol customCarrier:boolean outcome:*jdk.types.Symbol " +
		"via:*jdk.types.Symbol"},
	{jfrchunk.FindingClass, eventSuper, timeField + "pid:long kind:java.lang.String severity:java.lang.String " +
		"message:java.lang.String remedy:java.lang.String site:java.lang.String details:java.lang.String"},
	{jfrchunk.ExitClass, eventSuper, timeField + "pid:long exec:boolean"},

	{"jdk.types.StackFrame", "", "method:*jdk.types.Method lineNumber:int bytecodeIndex:int type:*jdk.types.Symbol " +
		"kind:*jdk.types.Symbol monitors:int"},
	{"jdk.types.ThreadGroup", "", "parent:*jdk.types.ThreadGroup name:java.lang.String"},
	{jfrchunk.StringClass, "", ""},
	{"boolean", "", ""},
	{"int", "", ""},
	{"long", "", ""},
	{"jdk.jfr.ContentType", annotationSuper, ""},
	{"jdk.jfr.Timestamp", annotationSuper, "value:java.lang.String"},
	{"jdk.jfr.Timespan", annotationSuper, "value:java.lang.String"},
}

const eventSuper, annotationSuper = "jdk.jfr.Event", "java.lang.annotation.Annotation"

// An element is a node of the metadata. Its attributes are keys and values in turn.
type element struct {
	tag        string
	attributes []string
	children   []element
}

func idOf(name string) string {
	return strconv.Itoa(idStart + slices.IndexFunc(schema, func(c class) bool { return c.name == name }))
}

func fieldElement(spec string) element {
	name, class, _ := strings.Cut(spec, ":")
	class, unit, hasUnit := strings.Cut(class, "@")
	e := element{tag: "field", attributes: []string{"name", name, "class", idOf(strings.TrimLeft(class, "*[]"))}}
	switch class[0] {
	case '*':
		e.attributes = append(e.attributes, "constantPool", "true")
	case '[':
		e.attributes = append(e.attributes, "dimension", "1")
	}
	if hasUnit {
		e.children = []element{{tag: "annotation", attributes: []string{"class", idOf(unit), "value", "TICKS"}}}
	}
	return e
}

// metadata is the body of the metadata event that each chunk repeats.
var metadata = sync.OnceValue(func() encoder {
	classes := element{tag: "metadata"}
	for _, c := range schema {
		e := element{tag: "class", attributes: []string{"name", c.name, "id", idOf(c.name)}}
		if c.super != "" {
			e.attributes = append(e.attributes, "superType", c.super)
		}
		if c.name == jfrchunk.SymbolClass { // so that it reads as its string
			e.attributes = append(e.attributes, "simpleType", "true")
		}
		for spec := range strings.FieldsSeq(c.fields) {
			e.children = append(e.children, fieldElement(spec))
		}
		if c.super == annotationSuper && c.fields != "" { // else the JDK prints a time as a number
			contentType := element{tag: "annotation", attributes: []string{"class", idOf("jdk.jfr.ContentType")}}
			e.children = append(e.children, contentType)
		}
		classes.children = append(classes.children, e)
	}

	var table []string
	var tree encoder
	text := func(s string) {
		if !slices.Contains(table, s) {
			table = append(table, s)
		}
		tree = tree.ints(slices.Index(table, s))
	}
	var write func(element)
	write = func(e element) {
		text(e.tag)
		tree = tree.ints(len(e.attributes) / 2)
		for _, s := range e.attributes {
			text(s)
		}
		tree = tree.ints(len(e.children))
		for _, child := range e.children {
			write(child)
		}
	}
	region := element{tag: "region", attributes: []string{"locale", "en", "gmtOffset", "0"}}
	write(element{tag: "root", children: []element{classes, region}})

	const schemaID = 0x7674_0003 // a chunk with another schema needs another
	body := encoder(nil).ints(jfrchunk.MetadataEvent, 0, 0, schemaID, len(table))
	for _, s := range table {
		body = body.string(s)
	}
	return append(body, tree...)
})
