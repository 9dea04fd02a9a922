package jfrchunk

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// LabelText returns labels as a recording stores them: "region"="eu" "tenant"="acme".
// They are one string because the JDK's jfr print fails on an array of anything but frames.
func LabelText(labels map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, strconv.Quote(key)+"="+strconv.Quote(labels[key]))
	}
	return strings.Join(pairs, " ")
}

// parseLabelText undoes [LabelText], up to the first fault. It returns nil for no labels.
func parseLabelText(text string) (labels map[string]string) {
	next := func() (string, bool) {
		text = strings.TrimLeft(text, "= ")
		quoted, _ := strconv.QuotedPrefix(text) // If there is none, Unquote fails.
		text = text[len(quoted):]
		unquoted, err := strconv.Unquote(quoted)
		return unquoted, err == nil
	}
	for {
		key, hasKey := next()
		value, hasValue := next()
		if !hasKey || !hasValue {
			return labels
		}
		if labels == nil {
			labels = map[string]string{}
		}
		labels[key] = value
	}
}

// readLabelArray reads the keys and values, in turn, that earlier recordings have. It returns nil for none.
func readLabelArray(in *cursor) (labels map[string]string) {
	for n := in.count() / 2; n > 0 && !in.bad; n-- {
		if labels == nil {
			labels = map[string]string{}
		}
		key, _ := in.string()
		labels[key], _ = in.string()
	}
	return labels
}
