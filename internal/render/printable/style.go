package printable

// A Style adds emphasis to text if it is true, which suits a terminal only.
type Style bool

// Alarm marks what is wrong.
func (s Style) Alarm(text string) string { return s.wrap("1;31", text) }

// Strong marks headings and the site of a pin.
func (s Style) Strong(text string) string { return s.wrap("1", text) }

// Faint marks detail.
func (s Style) Faint(text string) string { return s.wrap("2", text) }

func (s Style) wrap(code, text string) string {
	if !s {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}
