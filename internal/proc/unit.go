//go:build linux

package proc

import (
	"os"
	"strconv"
	"strings"
)

// Unit returns the systemd service or scope that process pid is in, such as "shop.service",
// as far as the names of its cgroups tell. It is "" if there is none.
func Unit(pid int) string {
	cgroups, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cgroup")
	return parseUnit(string(cgroups))
}

// parseUnit takes the innermost unit, since a user's services lie within that of the user's own systemd.
func parseUnit(cgroups string) (unit string) {
	for line := range strings.Lines(cgroups) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controllers, path, _ := strings.Cut(line, ":")
		if controllers != "" && controllers != "name=systemd" {
			continue // In the other hierarchies of version 1, systemd may leave a process further up.
		}
		for name := range strings.SplitSeq(path, "/") {
			if strings.HasSuffix(name, ".service") || strings.HasSuffix(name, ".scope") {
				unit = strings.TrimPrefix(name, "_") // systemd escapes so a name that could clash with a file's.
			}
		}
	}
	return unit
}
