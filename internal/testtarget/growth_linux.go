package testtarget

import "testing"

// StartGrowth runs testdata/java/Growth.java, whose tasks pile up at one of four sites, and returns once it is ready.
func (j JDK) StartGrowth(t testing.TB) *Process {
	t.Helper()
	argv := j.Argv(t, nil)
	argv[len(argv)-1] = "Growth" // It is the main class.
	return startJVM(t, argv)
}
