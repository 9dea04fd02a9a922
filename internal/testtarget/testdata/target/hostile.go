package main

// hostileText clears the screen, sets the title, forges a line, and has DEL, a
// C1 introducer both encoded and bare, a right-to-left override, invalid UTF-8
// and HTML.
const hostileText = "evil\x1b[2J\x1b]0;title\a\r\nforged\x7f\u009b31m\x9b\u202e\xff\xfe<b>\"tail"

// hostile DIR has ten pins, enough for a finding to quote them, with
// hostileText in a label's key and value and in the path they wait for.
func hostile() {
	path := makeFIFO(arg(1), hostileText)
	withLabels([]string{hostileText, hostileText, "plain", hostileText}, func() {
		spawn(10, func() { openFIFO(path) })
	})
	await(10, "syscall", "openFIFO")
	ready()
}
