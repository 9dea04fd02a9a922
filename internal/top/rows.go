package top

import (
	"fmt"
	"strconv"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/render/tasktext"
	"github.com/vtdiag/vtdiag/internal/target"
)

func textCell(text string) cell { return cell{text: printable.String(text)} }

func countCell(n int) cell { return cell{printable.Number(n), int64(n)} }

func idCell(id int64) cell {
	if id == 0 {
		return cell{}
	}
	return cell{strconv.FormatInt(id, 10), id}
}

func durationCell(d time.Duration) cell { return cell{printable.Duration(d), int64(d)} }

func newTaskTable() table {
	return table{sortBy: 3, columns: []column{
		{title: "TASK", numeric: true},
		{title: "TID", numeric: true, minScreen: 100},
		{title: "STATE"},
		{title: "PINNED", numeric: true, descending: true},
		{title: "NAME", share: 1, minScreen: 70},
		{title: "SITE", share: 2},
		{title: "BLOCKED ON", share: 1, minScreen: 60},
	}}
}

func taskRows(s *snapshot) []row {
	rows := make([]row, 0, len(s.pinned)+len(s.others))
	for i := range s.pinned {
		task := &s.pinned[i]
		age := durationCell(task.Pin.Age)
		if task.Pin.AtLeast {
			age.text = "≥" + age.text
		}
		rows = append(rows, taskRow(task, string(task.Pin.Reason), age))
	}
	for i := range s.others {
		task, state := &s.others[i], string(events.Running)
		if task.Pin != nil {
			state = "mounted" // It is blocked, but too briefly to count, or is ignored.
		}
		rows = append(rows, taskRow(task, state, cell{}))
	}
	return rows
}

func taskRow(task *dump.Task, state string, age cell) row {
	id := idCell(int64(task.ID))
	frame, via := siteOf(task)
	var holder events.Frame
	var place, blocker string
	if task.Pin != nil {
		holder, blocker = task.Pin.Holder, task.Pin.BlockedOn
	}
	if frame.Function != "" || holder.Function != "" {
		place = tasktext.Site(frame, via, holder)
	}
	return row{
		key: id.text, id: task.ID, searchText: frame.Function + tasktext.Labels(task.Labels),
		cells: []cell{
			id, idCell(int64(task.Carrier.TID)), textCell(state), age,
			textCell(task.Name), textCell(place), textCell(blocker),
		},
		open: func() page { return taskPage(task) },
	}
}

func siteOf(task *dump.Task) (site events.Frame, via string) {
	if task.Pin != nil {
		return task.Pin.Site, task.Pin.Via
	}
	return task.Site()
}

func newSiteTable() table {
	return table{columns: []column{
		{title: "TIME", numeric: true, descending: true},
		{title: "PINS", numeric: true, descending: true},
		{title: "ONGOING", numeric: true, descending: true, minScreen: 50},
		{title: "LONGEST", numeric: true, descending: true, minScreen: 70},
		{title: "REASON"},
		{title: "SITE", share: 1},
	}}
}

func siteRows(s *snapshot) []row {
	rows := make([]row, len(s.sites))
	for i := range s.sites {
		site := &s.sites[i]
		rows[i] = row{
			key:        fmt.Sprint(site.Reason, site.Frame, site.Frame.Function, site.Holder, site.Holder.Function),
			searchText: site.Frame.Function,
			cells: []cell{
				durationCell(site.Total), countCell(site.Pins), countCell(site.Ongoing), durationCell(site.Longest),
				textCell(string(site.Reason)), textCell(tasktext.Site(site.Frame, site.Via, site.Holder)),
			},
			open: func() page { return sitePage(site, s.time) },
		}
	}
	return rows
}

func newProcessTable() table {
	return table{sortBy: 3, columns: []column{
		{title: "PID", numeric: true},
		{title: "RUNTIME", minScreen: 70},
		{title: "VERSION", share: 1, minScreen: 50},
		{title: "THREADS", numeric: true, descending: true},
		{title: "COMMAND", share: 1},
	}}
}

func processRows(processes []target.Listing) []row {
	rows := make([]row, len(processes))
	for i, p := range processes {
		pid, version := idCell(int64(p.PID)), p.RuntimeVersion
		if p.Err != nil {
			version = "unreadable" // Choosing the process shows the cause.
		}
		rows[i] = row{key: pid.text, id: uint64(p.PID), cells: []cell{
			pid, textCell(string(p.Runtime)), textCell(version), countCell(p.Threads),
			textCell(tasktext.Command(p.Main, p.Command)),
		}}
	}
	return rows
}
