// Package events holds the vocabulary that every part of vtdiag shares.
//
// A task is a goroutine or a virtual thread. A carrier is the OS thread that
// runs it. A task is mounted while it holds a carrier, and pinned while it is
// mounted and blocked, so that the carrier does no work.
package events
