package agent_test

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"

	"github.com/vtdiag/vtdiag/agent"
	"github.com/vtdiag/vtdiag/dump"
)

func ExampleDump() {
	d, err := agent.Dump(context.Background(), os.Getpid())
	if err != nil {
		log.Fatal(err)
	}
	for _, task := range d.Tasks {
		if task.Pin != nil {
			fmt.Println(task.Pin.Site, "waits on", task.Pin.BlockedOn)
		}
	}
}

// A health check that has failed can log the cause before the process is restarted.
func ExampleWhy() {
	d, err := agent.Why(context.Background(), os.Getpid())
	if err != nil {
		log.Fatal(err)
	}
	if err := d.WriteReport(os.Stderr, dump.TextOptions{}); err != nil {
		log.Fatal(err)
	}
}

// With these lines, ./app -trace-pinned=full prints each place where it blocks a thread.
func ExampleAgent() {
	var a agent.Agent
	a.RegisterFlags(flag.CommandLine)
	flag.Parse()
	go a.Run(context.Background()) //nolint:errcheck // it prints why it cannot start
}
