package main

import (
	"context"
	"testing"
	"time"

	"github.com/urfave/cli/v3"
)

func TestACommandThatComputesIsNotCutShort(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	app := &cli.Command{Action: func(context.Context, *cli.Command) error {
		interrupt()
		for end := time.Now().Add(maxWait + time.Second); time.Now().Before(end); {
			continue
		}
		return nil
	}}
	if status := supervise(ctx, app, []string{"vtdiag"}); status != 0 {
		t.Errorf("the exit status is %d", status)
	}
}
