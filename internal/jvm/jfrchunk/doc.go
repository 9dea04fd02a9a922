// Package jfrchunk decodes the chunks that a flight recording is made of, whether a JVM wrote
// them or vtdiag did. [ReadAll] reads a file, and a [Follower] a running JVM's repository.
//
// A chunk is a [Header] and a series of events, each with its size and the id of its class. Two
// kinds of event describe the others: the metadata event declares the classes and their fields,
// and checkpoint events hold pools of constants, such as threads and stacks, that events refer to
// by key. These may come in any order, so a chunk is read in three passes:
//
//  1. Find and parse the last metadata event (metadata.go).
//  2. Note where each constant of each checkpoint is, without decoding it (constants.go).
//  3. Decode the four events, and the constants that they refer to (event.go).
//
// Fields are picked by name from the chunk's own metadata, so no release of the JDK needs code of
// its own. No length is trusted: a cursor that meets a fault reads zeros from then on (cursor.go).
package jfrchunk
