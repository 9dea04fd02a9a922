//go:build linux

package proc

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// Container returns the ids of the container and the Kubernetes pod that
// process pid is in, as far as the names of its cgroups tell.
func Container(pid int) (id, pod string) {
	cgroups, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cgroup")
	return parseContainer(string(cgroups))
}

// The kubelet names a pod's cgroup "pod" and its uid, in which systemd's driver
// has underscores for dashes. A static pod's uid has neither.
var cgroupIDs = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`pod([0-9a-f][0-9a-f_-]{31,35})|([0-9a-f]{64})`)
})

// parseContainer takes the last of each id, since containers nest.
func parseContainer(cgroups string) (id, pod string) {
	for _, match := range cgroupIDs().FindAllStringSubmatch(cgroups, -1) {
		if match[1] != "" {
			pod = strings.ReplaceAll(match[1], "_", "-")
		} else {
			id = match[2]
		}
	}
	return id, pod
}
