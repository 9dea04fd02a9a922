package agent_test

import (
	"flag"
	"io"
	"regexp"
	"slices"
	"testing"

	"github.com/vtdiag/vtdiag/agent"
)

func TestASecondPinIgnoreAddsToTheFirst(t *testing.T) {
	a := agent.Agent{Ignore: regexp.MustCompile("field")}
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	a.RegisterFlags(flags)
	if err := flags.Parse([]string{"-pin-ignore", "(?i)^first", "-pin-ignore", "second$"}); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]bool{"FIRST": true, "second": true, "SECOND": false, "field": false} {
		if a.Ignore.MatchString(text) != want {
			t.Errorf("%v matches %q: %t", a.Ignore, text, !want)
		}
	}
}

func TestPinAppMayBeRepeatedButNotEmpty(t *testing.T) {
	a := agent.Agent{App: []string{"field"}}
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	a.RegisterFlags(flags)
	if err := flags.Parse([]string{"-pin-app=a", "-pin-app=b"}); err != nil || !slices.Equal(a.App, []string{"a", "b"}) {
		t.Errorf("got %q, %v", a.App, err)
	}
	if err := flags.Parse([]string{"-pin-app="}); err == nil {
		t.Error("an empty prefix was taken")
	}
}
