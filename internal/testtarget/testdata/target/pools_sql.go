//go:build libraries

package main

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"runtime"
	"sync"
	"time"
)

func init() {
	poolCases["sql-nested"] = sqlNested
	poolCases["sql-mixed"] = sqlMixed
	poolCases["sql-connecting"] = sqlConnecting
	scenarios["busy-pools"] = busyPools
}

func openPool(size int, connector *fakeDatabase) *sql.DB {
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return db
}

// queueOn adds waiters, and takes the counts from the pool's own statistics.
func (r *poolRecord) queueOn(db *sql.DB) {
	r.queue(20, func() { must(db.Exec("touch")) })
	stats := db.Stats()
	r.size, r.inUse = stats.MaxOpenConnections, stats.InUse
}

// sqlNested has holders that wait for a second connection.
func sqlNested(r *poolRecord) {
	db, full := openPool(4, new(fakeDatabase)), make(chan struct{})
	startAndBlock(4, func() {
		rows := must(db.Query("outer"))
		defer rows.Close()
		r.holds()
		r.waits()
		<-full
		check(db.QueryRow("inner").Scan(new(int)))
	})
	close(full)
	r.queueOn(db)
}

// sqlMixed has a holder of each kind, after tasks that had the same connections and gave them back.
func sqlMixed(r *poolRecord) {
	db := openPool(9, new(fakeDatabase))
	// With a context that can end, database/sql starts tasks of its own that refer to a Rows or Tx.
	ctx, cancel := context.WithCancel(context.Background())
	time.AfterFunc(time.Hour, cancel)
	releaseAndPark(ctx, db)

	for _, holder := range []func(){
		func() {
			rows := must(db.QueryContext(ctx, "rows"))
			r.keeps()
			rows.Close()
		},
		func() {
			row := db.QueryRowContext(ctx, "row")
			r.keeps()
			check(row.Scan(new(int)))
		},
		func() {
			tx := must(db.BeginTx(ctx, nil))
			defer tx.Rollback()
			r.keeps()
		},
		func() {
			conn := must(db.Conn(ctx))
			r.keeps()
			conn.Close()
		},
		func() {
			wrapped = &queries{must(db.Begin())}
			own := wrapped
			r.keeps()
			must(own.db.Exec("late"))
		},
		func() {
			r.holds()
			must(db.Exec("hang"))
		},
		func() { // Of two tasks that share a transaction, the one that uses it is named.
			tx := must(db.Begin())
			go func() {
				r.holds()
				must(tx.Exec("hang"))
			}()
			park()
			check(tx.Commit())
		},
		func() { // If neither uses it, neither is named.
			tx := must(db.Begin())
			spawn(2, func() {
				park()
				check(tx.Commit())
			})
		},
		func() { // The rows are leaked, and no task can give them back.
			must(db.Query("leaked")).Next()
			park()
		},
	} {
		startAndBlock(1, holder)
	}
	r.queueOn(db)
}

// A queries wraps a transaction, as generated code does.
type queries struct {
	db interface {
		Exec(query string, args ...any) (sql.Result, error)
	}
}

// wrapped moves a queries to the heap.
var wrapped *queries

// releaseAndPark starts tasks that have given their connections back, but still refer to what held them.
func releaseAndPark(ctx context.Context, db *sql.DB) {
	startAndBlock(1, func() {
		rows := must(db.QueryContext(ctx, "closed"))
		defer rows.Close()
		check(rows.Close())
		park()
	})
	startAndBlock(1, func() {
		tx := must(db.BeginTx(ctx, nil))
		defer tx.Rollback()
		check(tx.Commit())
		park()
	})
	startAndBlock(1, func() {
		conn := must(db.Conn(ctx))
		check(conn.Close())
		park()
		runtime.KeepAlive(conn)
	})
	startAndBlock(1, func() {
		must(db.Exec("done"))
		park()
	})
}

// sqlConnecting has a database that accepts no connection.
func sqlConnecting(r *poolRecord) {
	db := openPool(2, &fakeDatabase{isDown: true})
	startAndBlock(2, func() {
		r.holds()
		must(db.Exec("first"))
	})
	r.queueOn(db)
}

// busyPools has a database and a semaphore that are always full and always move, beside tasks that
// have given their slots back. Of the three slots of each, one is held for good. It prints those two
// holders as "steady", and the tasks that take turns at the other slots as its waiters.
func busyPools() {
	db, slots := openPool(3, new(fakeDatabase)), make(chan struct{}, 3)
	releaseAndPark(context.Background(), db)
	startAndBlock(2, func() {
		withSlot(slots, func() {})
		park()
		runtime.KeepAlive(slots)
	})
	withRows := func(f func()) {
		rows := must(db.Query("busy"))
		defer rows.Close()
		f()
	}
	r := new(poolRecord)
	startAndBlock(1, func() { withRows(r.keeps) })
	startAndBlock(1, func() { withSlot(slots, r.keeps) })

	var started sync.WaitGroup
	takeTurns := func(with func(func())) {
		started.Add(8)
		spawn(8, func() {
			r.waits()
			started.Done()
			for {
				with(func() { time.Sleep(time.Millisecond) })
			}
		})
	}
	takeTurns(withRows)
	takeTurns(func(f func()) { withSlot(slots, f) })
	started.Wait()
	ready(r.describe("steady"))
}

// A fakeDatabase is its own driver and connection. Each query has rows without end.
type fakeDatabase struct{ isDown bool }

func (f *fakeDatabase) Connect(context.Context) (driver.Conn, error) {
	if f.isDown {
		park()
	}
	return f, nil
}

func (f *fakeDatabase) Open(string) (driver.Conn, error)          { return f, nil }
func (f *fakeDatabase) Driver() driver.Driver                     { return f }
func (f *fakeDatabase) Prepare(query string) (driver.Stmt, error) { return fakeStatement(query), nil }
func (f *fakeDatabase) Begin() (driver.Tx, error)                 { return f, nil }
func (f *fakeDatabase) Commit() error                             { return nil }
func (f *fakeDatabase) Rollback() error                           { return nil }
func (f *fakeDatabase) Close() error                              { return nil }

// A fakeStatement is its own rows. The statement "hang" never ends.
type fakeStatement string

func (s fakeStatement) Exec([]driver.Value) (driver.Result, error) {
	if s == "hang" {
		park()
	}
	return driver.ResultNoRows, nil
}

func (s fakeStatement) Query([]driver.Value) (driver.Rows, error) { return s, nil }
func (s fakeStatement) NumInput() int                             { return 0 }
func (s fakeStatement) Columns() []string                         { return []string{"n"} }
func (s fakeStatement) Close() error                              { return nil }

func (s fakeStatement) Next(row []driver.Value) error {
	row[0] = int64(1)
	return nil
}
