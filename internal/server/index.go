package server

import (
	"fmt"
	"html"
	"net/http"
	"strconv"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
)

const indexHead = `<!doctype html>
<html lang="en"><meta charset="utf-8"><title>vtdiag</title>
<style>body{font-family:sans-serif}td,th{padding:.2em 1em .2em 0;text-align:left}</style>
<h1>vtdiag</h1>
<p><a href="metrics">Metrics</a> · <a href="healthz">Health</a>
<table><tr><th>PID<th>Process<th>Runtime<th>Threads<th>Findings<th>Look
`

const indexLinks = `<td><a href="dump/%d">dump</a> <a href="dump/%[1]d?all">all tasks</a>` +
	` <a href="profile/%[1]d">profile</a>` + "\n"

// index shows no more than the metrics do, so it is open to the same clients.
func (s *server) index(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
	fmt.Fprint(w, indexHead)
	for _, t := range s.all() {
		fmt.Fprintf(w, "<tr><td>%d", t.pid)
		for _, cell := range indexCells(t.Process(), t.Stats().Watch) {
			fmt.Fprint(w, "<td>", html.EscapeString(cell))
		}
		fmt.Fprintf(w, indexLinks, t.pid)
	}
	fmt.Fprintln(w, "</table>")
}

// indexCells returns the text of a process's row. stats is nil if the process cannot be read.
func indexCells(process dump.Process, stats *events.WatchStats) []string {
	name := strings.TrimSpace(nameOf(process) + " " + process.Main)
	if stats == nil {
		return []string{name, process.RuntimeVersion, "unreadable", ""}
	}
	var findings []string
	for _, f := range stats.Findings {
		findings = append(findings, strings.TrimSpace(f.Severity+" "+f.Kind+" "+f.Site))
	}
	return []string{name, process.RuntimeVersion, strconv.Itoa(stats.Threads), strings.Join(findings, ", ")}
}
