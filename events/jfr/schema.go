package jfr

import (
	"slices"
	"strconv"
	"strings"
	"sync"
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
)

const (
	contextClass = "vtdiag.Context"
	// pinBeganClass stands in for a pin until it ends. It has a name of its own so
	// that Java's tools count the pin once.
	pinBeganClass = "vtdiag.PinBegan"

	timeField  = "startTime:long@jdk.jfr.Timestamp "
	spanField  = "duration:long@jdk.jfr.Timespan "
	taskFields = "eventThread:*java.lang.Thread javaThreadId:long parentOffset:long "
	pinFields  = timeField + spanField + "eventThread:*java.lang.Thread stackTrace:*jdk.types.StackTrace " +
		"blockingOperation:*jdk.types.Symbol pinnedReason:*jdk.types.Symbol carrierThread:*java.lang.Thread " +
		"taskAge:long@jdk.jfr.Timespan context:*vtdiag.Context"
)

// schema lists the classes from id 2 on. A field is "name:class", where the class
// may have "*" for a key in its pool, "[]" for an array, and "@" and a unit of ticks.
// The fields that the JDK's classes lack come last in each.
var schema = []struct{ name, super, fields string }{
	{"jdk.VirtualThreadStart", eventSuper, timeField + taskFields},
	{"jdk.VirtualThreadEnd", eventSuper, timeField + spanField + taskFields + "outcome:*jdk.types.Symbol"},
	{"jdk.VirtualThreadPinned", eventSuper, pinFields},
	{"jdk.VirtualThreadSubmitFailed", eventSuper, timeField + taskFields +
		"stackTrace:*jdk.types.StackTrace exceptionMessage:*jdk.types.Symbol context:*vtdiag.Context"},
	{pinBeganClass, eventSuper, pinFields},
	{symbolClass, "", "string:java.lang.String"},
	{threadClass, "", "osName:*jdk.types.Symbol osThreadId:long javaName:*jdk.types.Symbol javaThreadId:long " +
		"group:*jdk.types.ThreadGroup virtual:boolean pid:long scope:long parent:long"},
	{"jdk.types.ClassLoader", "", "type:*java.lang.Class name:*jdk.types.Symbol"},
	{classClass, "", "classLoader:*jdk.types.ClassLoader name:*jdk.types.Symbol modifiers:int hidden:boolean"},
	{methodClass, "", "type:*java.lang.Class name:*jdk.types.Symbol descriptor:*jdk.types.Symbol modifiers:int hidden:boolean file:*jdk.types.Symbol"},
	{stackClass, "", "truncated:boolean frames:[]jdk.types.StackFrame"},
	{contextClass, "", "ongoing:boolean atLeast:boolean reason:*jdk.types.Symbol detail:*jdk.types.Symbol " +
		"site:jdk.types.StackFrame createdBy:jdk.types.StackFrame labels:[]java.lang.String " +
		"holder:jdk.types.StackFrame remedy:*jdk.types.Symbol customCarrier:boolean"},

	{"jdk.types.StackFrame", "", "method:*jdk.types.Method lineNumber:int bytecodeIndex:int type:*jdk.types.Symbol " +
		"kind:*jdk.types.Symbol monitors:int"},
	{"jdk.types.ThreadGroup", "", "parent:*jdk.types.ThreadGroup name:java.lang.String"},
	{stringClass, "", ""},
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
	return strconv.Itoa(idStart + slices.IndexFunc(schema, func(c struct{ name, super, fields string }) bool { return c.name == name }))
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
		if c.name == symbolClass { // so that it reads as its string
			e.attributes = append(e.attributes, "simpleType", "true")
		}
		for spec := range strings.FieldsSeq(c.fields) {
			e.children = append(e.children, fieldElement(spec))
		}
		if c.super == annotationSuper && c.fields != "" { // else the JDK prints a time as a number
			e.children = append(e.children, element{tag: "annotation", attributes: []string{"class", idOf("jdk.jfr.ContentType")}})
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
	write(element{tag: "root", children: []element{classes, {tag: "region", attributes: []string{"locale", "en", "gmtOffset", "0"}}}})

	const schemaID = 0x7674_0002 // a chunk with another schema needs another
	body := encoder(nil).ints(metadataEvent, 0, 0, schemaID, len(table))
	for _, s := range table {
		body = body.string(s)
	}
	return append(body, tree...)
})
