package printable

import "strconv"

// Bytes returns an amount of memory in two or three digits, such as "4 KiB", "9.8 MiB" or "120 GiB".
func Bytes(n uint64) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}
	value := float64(n)
	for value >= 999.5 {
		value, units = value/1024, units[1:]
	}
	digits := 3
	if value < 10 {
		digits = 2
	}
	return strconv.FormatFloat(value, 'g', digits, 64) + " " + units[0]
}
