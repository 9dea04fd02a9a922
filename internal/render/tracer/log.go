package tracer

import (
	"cmp"
	"context"
	"log/slog"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/tasktext"
)

// A logPrinter gives each report to a logger, as a record with attributes.
type logPrinter struct {
	// runtime returns the runtime of the program that is watched.
	runtime func() dump.Runtime
	logger  *slog.Logger
	full    bool
}

func (p logPrinter) log(level slog.Level, message string, attrs ...slog.Attr) error {
	p.logger.LogAttrs(context.Background(), level, message, attrs...)
	return nil
}

func siteAttrs(reason events.Reason, site events.Frame, via string, holder events.Frame) []slog.Attr {
	attrs := []slog.Attr{
		slog.String("reason", string(reason)), slog.String("site", site.Function),
		slog.String("position", site.Position()),
	}
	if via != "" {
		attrs = append(attrs, slog.String("via", via))
	}
	if holder.Function != "" {
		attrs = append(attrs, slog.String("holder", holder.Function))
	}
	return attrs
}

func (p logPrinter) event(e events.Event, first bool) error {
	if !first {
		return nil
	}
	attrs := append(siteAttrs(e.Reason, e.Site, e.Via, e.Holder),
		slog.Duration("age", e.Duration), slog.Bool("at_least", e.AtLeast), slog.String("blocked_on", e.BlockedOn),
		slog.Int("pid", e.PID))
	// The events that package task makes have a scope's id in place of a goroutine's. The group below has that.
	if e.Kind == events.Pinned || e.Task.Scope == 0 {
		attrs = append(attrs, slog.Uint64(idKey(p.runtime()), e.Task.ID))
	}
	if task := e.Task; task.Name != "" {
		attrs = append(attrs, slog.GroupAttrs("task",
			slog.String("name", task.Name), slog.Uint64("id", task.Scope),
			slog.Uint64("parent", task.Parent), slog.Duration("age", task.Age)))
	}
	if p.full {
		attrs = append(attrs, slog.String("stack", tasktext.Stack(e.Stack, e.Site, e.CreatedBy, false)))
	}
	if e.Kind == events.SubmitFailed {
		return p.log(slog.LevelWarn, "submit failed", attrs...)
	}
	return p.log(slog.LevelWarn, "task pinned", attrs...)
}

func (p logPrinter) finding(process dump.Process, f dump.Finding) error {
	attrs := []slog.Attr{
		slog.String("kind", string(f.Kind)), slog.String("severity", string(f.Severity)),
		slog.String("message", f.Message), slog.String("remedy", f.Remedy), slog.Int("pid", process.PID),
	}
	if len(f.Details) > 0 {
		attrs = append(attrs, slog.String("details", strings.Join(f.Details, "\n")))
	}
	return p.log(levelOf(f.Severity), "finding", attrs...)
}

func levelOf(severity dump.Severity) slog.Level {
	switch severity {
	case dump.Critical:
		return slog.LevelError
	case dump.Info:
		return slog.LevelInfo
	default:
		return slog.LevelWarn
	}
}

func (p logPrinter) note(text string) error { return p.log(slog.LevelWarn, text) }

func (p logPrinter) summary(s summary) error {
	if text := s.coverageText(); text != "" {
		_ = p.note(text)
	}
	ranked, brief := s.ranked, s.brief
	for _, site := range ranked[:min(len(ranked), summarySites)] {
		_ = p.log(slog.LevelInfo, "pinned time", append(siteAttrs(site.Reason, site.Frame, site.Via, site.Holder),
			slog.Duration("total", site.Total), slog.Int("pins", site.Pins), slog.Int("ongoing", site.Ongoing),
			slog.Duration("longest", site.Longest), slog.String("remedy", site.Remedy))...)
	}
	for _, site := range brief.Sites[:min(len(brief.Sites), briefSites)] {
		pin := &site.Pin
		_ = p.log(slog.LevelInfo, "brief pins", append(siteAttrs(pin.Reason, pin.Site, pin.Via, pin.Holder),
			slog.Duration("total", site.Time), slog.Float64("share", brief.Share(site.Time)),
			slog.String("remedy", cmp.Or(pin.Remedy, pin.Reason.Remedy())))...)
	}
	return nil
}

// idKey returns the key of a task's id. A search of the log for one runtime's ids must find no others.
func idKey(runtime dump.Runtime) string {
	switch runtime {
	case dump.Go:
		return "goroutine"
	case dump.JVM:
		return "virtual_thread"
	default:
		return "task_id"
	}
}
