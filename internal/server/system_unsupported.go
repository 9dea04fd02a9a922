//go:build !(linux && (amd64 || arm64))

package server

import (
	"errors"
	"net/netip"
)

// No process can be read on this platform, so the server ends before it needs any of these.

func socketOwner(_, _ netip.AddrPort) (int, error) { return 0, errors.ErrUnsupported }
func ownedProgram(_, _ int) string                 { return "" }
func unitOf(int) string                            { return "" }
func executableOf(int) string                      { return "" }
func descriptorLimit() (uint64, error)             { return 0, errors.ErrUnsupported }
