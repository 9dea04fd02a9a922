package wall

import (
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

func TestTextFromATargetStaysText(t *testing.T) {
	const hostile = "</script><img src=x onerror=alert(1)>\x1b[2J;\nforged 9"
	p := &Profile{Process: dump.Process{Executable: hostile}, Duration: time.Second, Notes: []string{hostile}}
	task := &dump.Task{
		Labels: map[string]string{"task": hostile},
		Stack:  events.Stack{{Function: hostile, File: hostile}},
	}
	p.At(Stalled, task, hostile).Time = time.Second

	var page, folded strings.Builder
	t.Setenv("HOME", t.TempDir())
	err := p.writeFlameGraph(&page)
	if err != nil || !strings.Contains(page.String(), "onerror") || strings.Contains(page.String(), "<img") {
		t.Errorf("got %v, and a page that lacks the text or has it as HTML", err)
	}
	err = p.writeFolded(&folded)
	if err != nil || strings.Count(folded.String(), "\n") != 1 || strings.Count(folded.String(), ";") != 3 {
		t.Errorf("got %v, and %q, want one line of four frames", err, &folded)
	}
	if strings.Contains(p.Summary()+folded.String(), "\x1b") {
		t.Error("an escape got through")
	}
}

func TestAFlameGraphLeavesTheEnvironmentAlone(t *testing.T) {
	t.Setenv("HOME", "")
	t.Setenv("XDG_CONFIG_HOME", "")
	before := os.Environ()
	p := &Profile{Duration: time.Second}
	p.AtState(Idle).Time = time.Second
	_ = p.writeFlameGraph(io.Discard) // Whether it can do without a home is up to pprof.
	if !slices.Equal(os.Environ(), before) {
		t.Errorf("the environment has changed; HOME is %q", os.Getenv("HOME"))
	}
}
