package task

import (
	"context"
	"reflect"
	"time"
)

// detached has the lifetime of one context, and the values of another.
type detached struct {
	context.Context
	values context.Context
}

func (d detached) Value(key any) any {
	// The embedded context has one value only, through which package context finds its cancellation.
	if value := d.Context.Value(key); value != nil {
		return value
	}
	return d.values.Value(key)
}

// valuesOf returns ctx without the outer layers that give a supervised task no value: earlier tasks,
// cancellations and deadlines. If those stayed, a task that submits its own next round would build
// a chain of all its rounds, which could never be freed, and which each look-up would walk.
func valuesOf(ctx context.Context) context.Context {
	for {
		switch layer := ctx.(type) {
		case detached:
			ctx = layer.values
		case *task:
			ctx = layer.Context
			if layer.ownLabels { // The new task's name replaces the only label that this layer adds.
				ctx = parentOf(ctx)
			}
		default:
			if kind := reflect.TypeOf(ctx); kind != cancelType && kind != deadlineType {
				return ctx
			}
			parent := parentOf(ctx)
			if parent == ctx {
				return ctx
			}
			ctx = parent
		}
	}
}

// These are the types of the contexts that only add a cancellation or a deadline.
var (
	cancelType   = typeOfContext(context.WithCancel(context.Background()))
	deadlineType = typeOfContext(context.WithDeadline(context.Background(), time.Time{}))
)

func typeOfContext(ctx context.Context, cancel context.CancelFunc) reflect.Type {
	cancel()
	return reflect.TypeOf(ctx)
}

// parentOf returns the context that one of package context was derived from. The package has no
// call for that, but embeds the parent as the first field. Should that change, it returns ctx itself.
func parentOf(ctx context.Context) context.Context {
	field := reflect.Indirect(reflect.ValueOf(ctx))
	for field.Kind() == reflect.Struct && field.NumField() > 0 {
		field = field.Field(0)
	}
	if field.CanInterface() {
		if parent, ok := reflect.TypeAssert[context.Context](field); ok {
			return parent
		}
	}
	return ctx
}
