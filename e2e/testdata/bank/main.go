// Bank blocks in one driver from several places. Its argument is a number of idle goroutines to start first.
package main

import (
	"fmt"
	"os"
	"strconv"
	"time"

	"example.com/billing.v2"
	"example.com/driver/v5"
)

func refund()   { driver.Exec() }
func checkout() { billing.Charge() }
func export()   { driver.ExecContext() }
func backup()   { driver.ExecContext() }
func idle()     { select {} }

func main() {
	crowd, _ := strconv.Atoi(os.Args[1])
	for i := 0; i < crowd; i++ {
		go idle()
	}
	start(12, refund)
	start(11, checkout)
	start(3, export)
	start(2, backup)
	driver.Blocked.Add(1)
	driver.Listen()
	driver.Blocked.Wait()
	fmt.Println("ready")
	time.Sleep(2 * time.Minute)
}

func start(n int, work func()) {
	driver.Blocked.Add(n)
	for i := 0; i < n; i++ {
		go work()
	}
}
