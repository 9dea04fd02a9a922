// Package conventions has only tests, of the rules for the source that no linter holds.
package conventions
