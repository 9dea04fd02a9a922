package server

import (
	"fmt"
	"html"
	"net/http"
	"strconv"
	"strings"
)

const indexHead = `<!doctype html>
<html lang="en"><meta charset="utf-8"><title>vtdiag</title>
<style>body{font-family:sans-serif}td,th{padding:.2em 1em .2em 0;text-align:left}</style>
<h1>vtdiag</h1>
<p><a href="metrics">Metrics</a> · <a href="healthz">Health</a>
<table><tr><th>PID<th>Process<th>Runtime<th>Threads<th>Findings<th>Look
`

const indexLinks = `<td><a href="why/%d">why</a> <a href="dump/%[1]d">dump</a>` +
	` <a href="dump/%[1]d?all">all tasks</a> <a href="profile/%[1]d">profile</a>` + "\n"

// index lists the processes that its client may see.
func (s *server) index(w http.ResponseWriter, r *http.Request) {
	c, err := s.identify(r)
	if err != nil {
		refuse(w, err)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
	fmt.Fprint(w, indexHead)
	for _, t := range s.all() {
		if !c.maySee(t.pid) {
			continue
		}
		fmt.Fprintf(w, "<tr><td>%d", t.pid)
		for _, cell := range indexCells(t.status()) {
			fmt.Fprint(w, "<td>", html.EscapeString(cell))
		}
		fmt.Fprintf(w, indexLinks, t.pid)
	}
	fmt.Fprintln(w, "</table>")
}

// indexCells returns the text of a process's row.
func indexCells(status status) []string {
	process, stats := status.process, status.stats.Watch
	name := strings.TrimSpace(nameOf(process) + " " + process.Main)
	if stats == nil {
		return []string{name, process.RuntimeVersion, "unreadable", status.cause}
	}
	var findings []string
	for _, f := range stats.Findings {
		findings = append(findings, strings.TrimSpace(f.Severity+" "+f.Kind+" "+f.Site))
	}
	return []string{name, process.RuntimeVersion, strconv.Itoa(stats.Threads), strings.Join(findings, ", ")}
}
