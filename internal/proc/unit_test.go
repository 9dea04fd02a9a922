//go:build linux

package proc

import "testing"

func TestUnitsAreToldByTheirCgroups(t *testing.T) {
	for cgroups, want := range map[string]string{
		"0::/system.slice/shop.service\n":                                        "shop.service",
		"0::/system.slice/system-shop.slice/shop@eu.service/workers\n":           "shop@eu.service",
		"0::/user.slice/user-7.slice/user@7.service/app.slice/sync.service\n":    "sync.service",
		"0::/user.slice/user-7.slice/session-2.scope\n":                          "session-2.scope",
		"0::/system.slice/_cpu.service\n":                                        "cpu.service",
		"2:name=systemd:/user@7.service/a.service\n1:pids:/user@7.service\n0::/": "a.service",
		"0::/kubepods/burstable/pod1/2\n":                                        "",
		"":                                                                       "",
	} {
		if got := parseUnit(cgroups); got != want {
			t.Errorf("%q: got %q, want %q", cgroups, got, want)
		}
	}
}
