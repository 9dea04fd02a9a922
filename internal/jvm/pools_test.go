//go:build linux

package jvm

import (
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/internal/testtarget"
)

func TestAPoolThatLacksAFieldGivesANote(t *testing.T) {
	t.Parallel()
	_, p := startSource(t, testtarget.JDKs(t)[0], "com/zaxxer/hikari/util/ConcurrentBag.java")
	d := look(t, p).Dump
	check(t, p.Explain(t.Context(), d))
	notes := strings.Join(d.Notes, "\n")
	if d.Pools != nil || !strings.Contains(notes, bagClass+" has no field listener") {
		t.Errorf("got the pools %+v and the notes %q", d.Pools, notes)
	}
}
