package gobinary

import "testing"

func TestElideTypeArguments(t *testing.T) {
	for name, want := range map[string]string{
		"main.f":                                 "main.f",
		"slices.Sort[go.shape.[]int]":            "slices.Sort[...]",
		"main.(*T[go.shape.map[int]int]).Get":    "main.(*T[...]).Get",
		"main.T[go.shape.int].Map[go.shape.int]": "main.T[...].Map[...]",
	} {
		if got := elideTypeArguments(name); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
