// Package snapshot holds what the readers of every runtime and file format use to build a dump.
//
// A million tasks mostly have a few hundred distinct stacks. A reader therefore decodes each
// distinct stack once, with [Stacks], and lets all tasks that have it share the result.
package snapshot
