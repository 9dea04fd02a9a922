//go:build libraries

package main

import (
	"context"
	"database/sql"
	"sync"
	"time"
)

func init() {
	scenarios["hang-sql-nested"] = hangSQLNested
	scenarios["hang-sql-timeouts"] = hangSQLTimeouts
}

const hangPoolSize = 4

//go:noinline
func listOrders(db *sql.DB, allInside *sync.WaitGroup) {
	orders := must(db.Query("orders"))
	defer orders.Close()
	allInside.Done()
	allInside.Wait()
	for orders.Next() {
		check(db.QueryRow("customer").Scan(new(int)))
	}
}

//go:noinline
func touchSession(ctx context.Context, db *sql.DB) { _, _ = db.ExecContext(ctx, "touch") }

// hangSQLNested has a pool whose every holder waits for a second connection.
func hangSQLNested() {
	db := openPool(hangPoolSize, new(fakeDatabase))
	var allInside sync.WaitGroup
	allInside.Add(hangPoolSize)
	spawn(hangPoolSize, func() { listOrders(db, &allInside) })
	await(hangPoolSize, "select", "listOrders")
	spawn(hangCrowd, func() { touchSession(context.Background(), db) })
	await(hangCrowd, "select", "touchSession")
	ready()
}

//go:noinline
func holdTransaction(db *sql.DB) {
	tx := must(db.Begin())
	park()
	check(tx.Commit())
}

// hangSQLTimeouts has a pool whose holders never let go, and whose waiters give up and try again.
func hangSQLTimeouts() {
	db := openPool(hangPoolSize, new(fakeDatabase))
	spawn(hangPoolSize, func() { holdTransaction(db) })
	await(hangPoolSize, "chan receive", "holdTransaction")
	for i := 0; i < hangCrowd; i++ {
		// Each has a timeout of its own, so that few are between two waits at any instant.
		timeout := time.Duration(300+13*i) * time.Millisecond
		go func() {
			for {
				ctx, cancel := context.WithTimeout(context.Background(), timeout)
				touchSession(ctx, db)
				cancel()
			}
		}()
	}
	await(hangCrowd, "select", "touchSession")
	ready()
}
