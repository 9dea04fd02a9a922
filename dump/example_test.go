package dump_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
)

func ExampleReadJSON() {
	const stored = `{"version": 1, "process": {"runtime": "go"}, "tasks": [
		{"id": 18, "mounted": true, "pin": {"reason": "cgo",
			"site": {"function": "main.query", "file": "/src/db.go", "line": 52}}},
		{"id": 19, "state": "chan receive"}]}`
	d, err := dump.ReadJSON(strings.NewReader(stored))
	if err != nil {
		log.Fatal(err)
	}
	for task := range d.All() {
		if task.Pin != nil {
			fmt.Println("task", task.ID, "is pinned in", task.Pin.Site)
		}
	}
	// Output: task 18 is pinned in main.query (db.go:52)
}
