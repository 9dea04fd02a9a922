package unwrap

import (
	"bytes"
	"regexp"
	"sync"
)

// A Shape is the part that a line seems to have in a dump, whatever prefix it has.
// It is a letter, so that a run of lines can be spelled.
type Shape byte

// These are the shapes of lines.
const (
	Other        Shape = 0
	title        Shape = 'T' // the first line of a dump
	header       Shape = 'H' // the first line of a task
	goCall       Shape = 'C'
	GoPosition   Shape = 'P'
	profileEntry Shape = 'N' // the count and addresses of a stack in a goroutine profile
	javaState    Shape = 'S'
	JavaFrame    Shape = 'F'
	javaPin      Shape = 'O' // the innermost frame in the log of pins
	javaRun      Shape = 'R' // the frame of a thread's run method, which is mostly its outermost
)

// maxShaped is how much of a line is looked at.
const maxShaped = 2 << 10

// A shapeRule gives a shape to the lines that match its pattern. They all have marker, which is faster to find.
type shapeRule struct {
	shape   Shape
	marker  []byte
	pattern *regexp.Regexp
}

var shapeRules = sync.OnceValue(func() []shapeRule {
	rule := func(shape Shape, marker, pattern string) shapeRule {
		return shapeRule{shape, []byte(marker), regexp.MustCompile(pattern)}
	}
	return []shapeRule{
		rule(GoPosition, ".go:", `(\t|  )\S+\.go:\d+$|\.go:\d+ (\+0x|fp=)`),
		rule(GoPosition, ".s:", `\.s:\d+ \+0x`),
		rule(goCall, "created by ", `created by \S+\.\S+( in goroutine \d+)?$`),
		rule(header, "goroutine ", `goroutine \d+ (gp=.*)?\[.*[\]}]:$`),
		rule(header, "Goroutine ", `Goroutine \d+ in state `),
		rule(title, " profile: total ", ``),
		rule(title, "Full thread dump ", ``),
		rule(title, `"threadDump"`, ``),
		rule(profileEntry, " @ 0x", `\d @ 0x`),
		rule(javaState, "java.lang.Thread.State: ", ``),
		rule(javaPin, "VThreadContinuation.onPinned(", `\)$`),
		rule(javaRun, "Thread.run(", `\)"?,?$`),
		rule(JavaFrame, ".java:", `\.java:\d+\)"?,?$`),
		rule(JavaFrame, "Native Method)", ``),
		rule(header, `" `, `".*" (#\d+ |- Thread t@|(daemon )?prio=)`),
		rule(header, ` "`, `#\d+ ".*"( virtual)?( [A-Z_]+ \S+)?$`),
		rule(header, "Thread[#", `Thread\[#\d+,`),
		rule(header, `"stack": [`, ``),
		rule(goCall, "(", `[\w\])]\.\S+\((|\.\.\.|[{_0].*)\)$`),
	}
})

// ShapeOf returns the shape of a line.
func ShapeOf(line []byte) Shape {
	line = TrimEnd(line[:min(len(line), maxShaped)])
	for _, rule := range shapeRules() {
		if bytes.Contains(line, rule.marker) && rule.pattern.Match(line) {
			return rule.shape
		}
	}
	return Other
}

func (s Shape) isFrame() bool {
	return s == GoPosition || s == JavaFrame || s == javaRun || s == javaPin
}

func (s Shape) isOpening() bool { return s == title || s == header }

// hasShape reports whether any line of text has a shape that is wanted.
func hasShape(text []byte, isWanted func(Shape) bool) bool {
	for line := range bytes.Lines(text) {
		if isWanted(ShapeOf(line)) {
			return true
		}
	}
	return false
}

// Go prints the goroutine that runs first, or the thread's own stack as number 0, and then number 1.
var firstGoroutine = regexp.MustCompile(`goroutine [01] |\[running`)

// startsWithinDump reports whether the first of the lines that has text is one with which no dump begins.
func startsWithinDump(lines []Line) bool {
	for _, line := range lines {
		if len(TrimEnd(line.Text)) == 0 {
			continue
		}
		shape := ShapeOf(line.Text)
		if shape == header && bytes.Contains(line.Text, []byte("goroutine ")) {
			return !firstGoroutine.Match(line.Text)
		}
		return shape != Other && !shape.isOpening()
	}
	return false
}

// TrimEnd returns line without the spaces and control characters at its end.
func TrimEnd(line []byte) []byte {
	for len(line) > 0 && line[len(line)-1] <= ' ' {
		line = line[:len(line)-1]
	}
	return line
}
