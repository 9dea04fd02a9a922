//go:build !linux

package target

import "github.com/vtdiag/vtdiag/dump"

// measureQuota only waits, since this platform has no cgroups.
func measureQuota(_ int, wait func() error) (quota *dump.Quota, notes []string, err error) {
	return nil, nil, wait()
}
