//go:build linux

package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// This file checks that what the manual names exists: flags, commands and links.

var (
	codeSpan    = regexp.MustCompile("`([^`]+)`")
	flagMention = regexp.MustCompile(`(?:^|[ \[])--?([a-z][a-z-]*)`)
	// flagsOf is how a synopsis takes over another command's flags.
	flagsOf = regexp.MustCompile(`\[flags of (\w+)\]`)
)

// mentions returns the commands of fenced blocks, and those in code spans. A span
// that begins with a flag belongs to the command that its heading names, if any.
func mentions(lines []manualLine, help map[string]flagSet) []shownCommand {
	all := shownCommands(lines)
	subject := ""
	for _, line := range lines {
		if heading := strings.Trim(line.heading(), "`"); heading != "" {
			subject = ""
			if name, ok := strings.CutPrefix(heading, "vtdiag "); ok && help[name] != nil {
				subject = name
				all = append(all, shownCommand{line, subject})
			}
		}
		for _, m := range codeSpan.FindAllStringSubmatch(line.text, -1) {
			first, _, _ := strings.Cut(m[1], " ")
			switch args, whole := strings.CutPrefix(m[1], "vtdiag "); {
			case line.block != 0:
			case whole, first != "" && help[first] != nil:
				all = append(all, shownCommand{line, args})
			case subject != "" && strings.HasPrefix(first, "-"):
				all = append(all, shownCommand{line, subject + " " + args})
			}
		}
	}
	return all
}

func TestDocsNameEveryFlagAndNoOther(t *testing.T) {
	t.Parallel()
	help := readHelp(t)
	named := map[string][]string{}
	for _, mention := range mentions(readManual(t), help) {
		own, _, _ := strings.Cut(mention.args, " -- ")
		name, _, _ := strings.Cut(own, " ")
		if strings.HasPrefix(name, "-") || name == "COMMAND" {
			name = ""
		}
		if help[name] == nil {
			t.Errorf("%s: there is no command %q", mention, name)
			continue
		}
		named[name] = append(named[name], "help")
		for _, m := range flagMention.FindAllStringSubmatch(own, -1) {
			named[name] = append(named[name], m[1])
			if _, ok := help[name][m[1]]; !ok {
				t.Errorf("%s: vtdiag %s has no flag -%s", mention, name, m[1])
			}
		}
		if m := flagsOf.FindStringSubmatch(own); m != nil {
			for flag := range help[m[1]] {
				named[name] = append(named[name], flag)
			}
		}
	}

	for name, flags := range help {
		if named[name] == nil {
			t.Errorf("no page has vtdiag %s", name)
			continue
		}
		for flag := range flags {
			if !slices.Contains(named[name], flag) {
				t.Errorf("no page has vtdiag %s -%s", name, flag)
			}
		}
	}
}

var (
	markdownLink = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	notInAnchors = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestDocsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	links := 0
	for _, line := range readManual(t) {
		for _, m := range markdownLink.FindAllStringSubmatch(codeSpan.ReplaceAllString(line.text, ""), -1) {
			if line.block != 0 || strings.Contains(m[1], "://") {
				continue
			}
			links++
			path, anchor, _ := strings.Cut(m[1], "#")
			path = filepath.Join(filepath.Dir(line.file), cmp.Or(path, filepath.Base(line.file)))
			if _, err := os.Stat(path); err != nil {
				t.Errorf("%s: %s leads to no file", line, m[1])
			} else if anchor != "" && !slices.ContainsFunc(readMarkdown(t, path), func(l manualLine) bool {
				return anchor == strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(l.heading()), ""), " ", "-")
			}) {
				t.Errorf("%s: %s leads to no heading", line, m[1])
			}
		}
	}
	if links == 0 {
		t.Error("found no links")
	}
}
