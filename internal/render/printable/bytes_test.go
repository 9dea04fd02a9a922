package printable

import "testing"

func TestBytesHasFewDigitsAtAnySize(t *testing.T) {
	for n, want := range map[uint64]string{
		0: "0 B", 999: "999 B", 1000: "0.98 KiB", 4096: "4 KiB", 10_239: "10 KiB", 5000 * 2048: "9.8 MiB",
		120 << 30: "120 GiB", 1<<64 - 1: "16 EiB",
	} {
		if got := Bytes(n); got != want {
			t.Errorf("%d: got %q, want %q", n, got, want)
		}
	}
}
