package task

import (
	"context"
	"log/slog"
	"time"
)

// LogHandler returns a handler that adds the group "task", with the name, id,
// parent and age of the context's task, to each record, and passes it to next.
func LogHandler(next slog.Handler) slog.Handler { return logHandler{next} }

type logHandler struct{ slog.Handler }

func (h logHandler) Handle(ctx context.Context, record slog.Record) error {
	if t := current(ctx); t != nil {
		record = record.Clone()
		record.AddAttrs(slog.GroupAttrs("task",
			slog.String("name", t.name), slog.Uint64("id", t.seq), slog.Uint64("parent", t.parentSeq()),
			slog.Duration("age", time.Since(epoch)-t.start)))
	}
	return h.Handler.Handle(ctx, record)
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return logHandler{h.Handler.WithAttrs(attrs)}
}
func (h logHandler) WithGroup(name string) slog.Handler { return logHandler{h.Handler.WithGroup(name)} }
