//go:build linux

package jvm

import (
	"cmp"
	"errors"
	"time"

	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
)

// failures follows the attempts of a poller since the last that succeeded. It keeps pauses and
// faults apart: a pause may last for any time, and says nothing about whether the JVM can be read.
type failures struct {
	// pausedSince is when the current run of attempts that met the collector began, or zero.
	pausedSince time.Time
	firstFault  time.Time
	faults      int
}

// record takes the result of an attempt. It returns that error if there is no use in trying again.
func (f *failures) record(err error, now time.Time) error {
	switch {
	case err == nil:
		*f = failures{}
	case errors.Is(err, hotspot.ErrCollecting):
		f.pausedSince = cmp.Or(f.pausedSince, now)
	case isFault(err):
		f.pausedSince, f.firstFault = time.Time{}, cmp.Or(f.firstFault, now)
		f.faults++
		// Time alone would not do, since a pause may lie between two faults, or vtdiag may have been stopped.
		if f.faults > maxFaults && now.Sub(f.firstFault) > longPause {
			return err
		}
	default:
		return err
	}
	return nil
}

// ongoing reports whether the last attempt failed.
func (f *failures) ongoing() bool { return f.faults > 0 || !f.pausedSince.IsZero() }

// pausedFor returns how long the collector has kept every attempt from reading the JVM.
func (f *failures) pausedFor(now time.Time) time.Duration { return now.Sub(cmp.Or(f.pausedSince, now)) }
