//go:build linux

package proc

import (
	"strings"
	"testing"
)

func TestContainersAreToldByTheirCgroups(t *testing.T) {
	id, uid := strings.Repeat("0123abcd", 8), "5f2c8e1a-77aa-4c3b-9d10-0242ac110002"
	podSlice := "kubepods-besteffort-pod" + strings.ReplaceAll(uid, "-", "_") + ".slice"
	for cgroups, want := range map[string][2]string{
		"0::/user.slice/session-2.scope\n":                        {},
		"0::/system.slice/docker-" + id + ".scope\n":              {id, ""},
		"7:pids:/kubepods/burstable/pod" + uid + "/" + id:         {id, uid},
		"0::/../" + podSlice + "/cri-containerd-" + id + ".scope": {id, uid},
	} {
		if id, pod := parseContainer(cgroups); [2]string{id, pod} != want {
			t.Errorf("%q: got %q and %q, want %q", cgroups, id, pod, want)
		}
	}
}
