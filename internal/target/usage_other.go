//go:build !linux

package target

import "github.com/vtdiag/vtdiag/dump"

// A usage stays empty, since this platform has no cgroups and reads no other process.
type usage struct {
	isStopped bool
	notes     []string
}

func readUsage(int) (usage, error) { return usage{}, nil }

func (usage) quotaSince(usage) *dump.Quota { return nil }
