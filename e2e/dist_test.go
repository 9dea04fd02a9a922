//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestThePackagesWorkOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	need(t, "dpkg-deb", "--version")
	dist, root := t.TempDir(), t.TempDir()
	// No time limit: the first build with -trimpath compiles everything anew.
	build := exec.CommandContext(t.Context(), "../packaging/dist", dist, "linux/"+runtime.GOARCH)
	build.Env = append(build.Environ(), "VERSION=v1.2.3-rc1", "SOURCE_DATE_EPOCH=1700000000")
	inBackground(t, build).wait(t)

	deb, archive := "vtdiag_1.2.3-rc1_"+runtime.GOARCH+".deb", "vtdiag_1.2.3-rc1_linux_"+runtime.GOARCH
	wantFiles(t, dist, "SHA256SUMS", deb, archive+".tar.gz")
	inDist := func(argv ...string) string {
		cmd := command(t, argv...)
		cmd.Dir = dist
		return run(t, cmd).output(t)
	}
	wantEqual(t, "the sums", readFile(t, filepath.Join(dist, "SHA256SUMS")), inDist("sha256sum", deb, archive+".tar.gz"))
	identity := inDist("dpkg-deb", "-W", "--showformat=${Package} ${Version} ${Architecture}", deb)
	wantEqual(t, "the package", identity, "vtdiag 1.2.3~rc1 "+runtime.GOARCH)
	inDist("dpkg-deb", "-e", deb, "control")
	wantFiles(t, filepath.Join(dist, "control"), "control", "md5sums") // No script can start a service.

	inDist("dpkg-deb", "-x", deb, root)
	wantFiles(t, filepath.Join(root, "usr"), "bin", "share")
	for file, phrase := range map[string]string{
		"doc/vtdiag/copyright":                        "github.com/urfave/cli",
		"doc/vtdiag/docs/commands.md":                 "vtdiag dump",
		"doc/vtdiag/dashboards/grafana/carriers.json": "vtdiag_carriers",
		"vtdiag/deploy/vtdiag.service":                "ExecStart=/usr/bin/vtdiag ",
		"bash-completion/completions/vtdiag":          "complete -o",
		"zsh/vendor-completions/_vtdiag":              "#compdef vtdiag",
		"fish/vendor_completions.d/vtdiag.fish":       "complete -c vtdiag",
	} {
		wantPhrases(t, file, readFile(t, filepath.Join(root, "usr/share", file)), phrase)
	}
	binary := filepath.Join(root, "usr/bin/vtdiag")
	inDist("tar", "-xzf", archive+".tar.gz")
	inDist("cmp", binary, archive+"/vtdiag")
	checkout, err := os.Getwd()
	check(t, err)
	if strings.Contains(readFile(t, binary), filepath.Join(filepath.Dir(checkout), "cmd")) {
		t.Error("the binary has the checkout's path in it")
	}

	installed := func(args ...string) string {
		cmd := command(t, append([]string{binary}, args...)...)
		cmd.Dir, cmd.Env = root, []string{"TMPDIR=" + root}
		return run(t, cmd).output(t)
	}
	wantPhrases(t, "the version", installed("-version"), "v1.2.3-rc1", "linux/"+runtime.GOARCH)
	wantPhrases(t, "the demo", installed("demo", "-duration=1s"), "pin-hotspot", "by pinned time")
	d := decode(t, installed("dump", "-format=json", pid(start(t, "pinned", "3"))))
	wantEqual(t, "pins in a dump", d.Summary.Pinned, 3)
}
