package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/vtdiag/vtdiag/agent"
	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/demo"
)

// demoServiceArgs are the arguments with which vtdiag runs as the demo's service.
var demoServiceArgs = []string{"demo", "-service"}

func demoCommand() *cli.Command {
	return &cli.Command{
		Name:  "demo",
		Usage: "start a misbehaving service, diagnose it and end it",
		Flags: []cli.Flag{
			durationFlag(4*time.Second, "trace the service's pins for this long"),
		},
		Action: runDemo,
	}
}

func runDemo(ctx context.Context, cmd *cli.Command) error {
	if err := noArguments(cmd); err != nil {
		return err
	}
	pid, stop, err := demo.Start(demoServiceArgs...)
	if err != nil {
		return err
	}
	defer stop()

	d, err := agent.Why(ctx, pid)
	if err != nil {
		return err
	}
	fmt.Printf("Started a service whose requests hang.\n\n$ vtdiag why %d\n", pid)
	if err := d.WriteReport(stdout{}, dump.TextOptions{Color: hasColor(os.Stdout)}); err != nil {
		return err
	}
	fmt.Printf("\n$ vtdiag pins %d -duration %s\n", pid, cmd.Duration("duration"))
	return tracePID(ctx, cmd, pid)
}
