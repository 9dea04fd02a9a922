//go:build linux

package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// This file reads the manual and the command's help, for the tests that compare them.

// A manualLine is a line of README.md or of a page in docs.
type manualLine struct {
	file   string
	number int
	text   string
	block  int // which fenced block of the file it is in, from 1; or 0
}

func (l manualLine) String() string {
	return fmt.Sprintf("%s:%d", strings.TrimPrefix(l.file, "../"), l.number)
}

var headingLine = regexp.MustCompile(`^#+ (.+)`)

// heading returns the text of a heading, or "" for another line.
func (l manualLine) heading() string {
	if m := headingLine.FindStringSubmatch(l.text); m != nil && l.block == 0 {
		return m[1]
	}
	return ""
}

func readManual(t *testing.T) (lines []manualLine) {
	t.Helper()
	files, err := filepath.Glob("../docs/*.md")
	check(t, err)
	for _, file := range append(files, "../README.md") {
		lines = append(lines, readMarkdown(t, file)...)
	}
	return lines
}

func readMarkdown(t *testing.T, file string) (lines []manualLine) {
	t.Helper()
	fences := 0
	for i, text := range strings.Split(readFile(t, file), "\n") {
		switch last := len(lines) - 1; {
		case strings.HasPrefix(strings.TrimSpace(text), "```"):
			fences++
		case fences%2 == 1 && last >= 0 && strings.HasSuffix(lines[last].text, ` \`):
			lines[last].text = strings.TrimSuffix(lines[last].text, `\`) + text
		default:
			lines = append(lines, manualLine{file, i + 1, text, fences % 2 * (fences + 1) / 2})
		}
	}
	return lines
}

// A shownCommand is what follows "vtdiag" in a line of a fenced block.
type shownCommand struct {
	manualLine
	args string
}

var (
	invocation   = regexp.MustCompile(`(?:^\s*(?:\$ )?|\| |&& |<\()(?:sudo )?(?:\S*/)?vtdiag (.+)`)
	substitution = regexp.MustCompile(`"?\$\((?:pidof|pgrep) [^)]*\)"?`)
	shellSyntax  = regexp.MustCompile(`(\s+[|>&#]|\)).*`)
)

// shownCommands returns the commands of the fenced blocks. In a block that has
// prompts, the other lines are output.
func shownCommands(lines []manualLine) (commands []shownCommand) {
	prompted := func(l manualLine) bool { return strings.HasPrefix(l.text, "$ ") }
	for _, line := range lines {
		m := invocation.FindStringSubmatch(line.text)
		if m == nil || line.block == 0 || !prompted(line) && slices.ContainsFunc(lines, func(other manualLine) bool {
			return other.file == line.file && other.block == line.block && prompted(other)
		}) {
			continue
		}
		args := shellSyntax.ReplaceAllString(substitution.ReplaceAllString(m[1], "PID"), "")
		commands = append(commands, shownCommand{line, args})
	}
	return commands
}

// A flagSet says of each visible flag whether it takes a value.
type flagSet map[string]bool

var (
	helpCommand = regexp.MustCompile(`(?m)^   ([a-z]+)  `)
	helpFlag    = regexp.MustCompile(`(?m)^   --?([a-z-]+)( \S)?`)
)

// readHelp returns the flags of each command, and under "" those of vtdiag itself.
func readHelp(t *testing.T) map[string]flagSet {
	t.Helper()
	names := []string{""}
	for _, m := range helpCommand.FindAllStringSubmatch(run(t, vtdiag(t, "-help")).output(t), -1) {
		names = append(names, m[1])
	}
	help := map[string]flagSet{}
	for _, name := range names {
		help[name] = flagSet{}
		for _, m := range helpFlag.FindAllStringSubmatch(run(t, vtdiag(t, strings.Fields(name+" -help")...)).output(t), -1) {
			help[name][m[1]] = m[2] != ""
		}
	}
	if !help["dump"]["format"] {
		t.Fatalf("the help was misread as %v", help)
	}
	return help
}
