package agent_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/vtdiag/vtdiag/agent"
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
