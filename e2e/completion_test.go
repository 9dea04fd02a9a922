//go:build linux

package e2e

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// bashOffers returns what bash would offer for the last of the words after "vtdiag".
func bashOffers(t *testing.T, words ...string) []string {
	t.Helper()
	const script = `source <("$0" completion bash)
		COMP_WORDS=(vtdiag "$@") COMP_CWORD=$#
		[[ $(complete -p vtdiag) =~ -F\ ([^ ]+) ]] && "${BASH_REMATCH[1]}"
		echo "${COMPREPLY[@]}"`
	offers := run(t, command(t, append([]string{"bash", "-c", script, testtarget.CLI(t)}, words...)...)).output(t)
	return slices.Sorted(strings.FieldsSeq(offers))
}

func TestBashCompletesCommandsAndFlags(t *testing.T) {
	t.Parallel()
	help := readHelp(t)
	wantEqual(t, "the commands", bashOffers(t, ""), slices.Sorted(maps.Keys(help))[1:])
	wantEqual(t, "after pr", bashOffers(t, "pr"), []string{"print", "profile"})
	for name, flags := range help {
		var want []string
		for _, flag := range slices.Sorted(maps.Keys(flags)) {
			want = append(want, "-"+flag)
		}
		wantEqual(t, "the flags of "+name, bashOffers(t, strings.Fields(name+" -")...), want)
	}
	wantEqual(t, "after two dashes", bashOffers(t, "dump", "1", "--f"), []string{"--format"})
	wantEqual(t, "for the command of run", bashOffers(t, "run", "--", "ls", "-"), nil)
	run(t, vtdiag(t, "completion", "csh")).wantError(t, statusUsage, "bash, zsh or fish")
}

func TestRunPassesOnFlagsThatMeanSomethingToVtdiag(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--generate-shell-completion", "-version", "-help"} {
		wantEqual(t, "the argument", run(t, vtdiag(t, "run", "--", "printf", "%s", flag)).stdout, flag)
	}
}
