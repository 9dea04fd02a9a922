package library

// database/sql. A goroutine waits for a connection in the select of DB.conn.
//
// The pool does not record who has its connections. But each is owned by a Rows, Tx or Conn until that
// is closed, or is in the hands of one of the package's own calls. So a goroutine holds a connection if
// one of its frames has a live pointer to such an owner that is still open.
//
// Those pointers have no types. One counts as an owner only if it leads to the very DB, and to interfaces
// whose types are those of the fields that they should be.

import (
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/golang/gobinary"
	"github.com/vtdiag/vtdiag/internal/golang/goframe"
)

const (
	sqlPackage = "database/sql."
	sqlGetConn = sqlPackage + "(*DB).conn"
)

var sqlRule = &Rule{Function: sqlGetConn, parkedIn: dump.WaitSelect, Pool: sqlPool}

var sqlPool = &PoolKind{
	Name: "database/sql", setting: "DB.SetMaxOpenConns",
	count: (*Reader).countConnections, find: (*Reader).findConnections,
}

// countConnections reads what DB.Stats reports, and the length of the queue.
func (r *Reader) countConnections(addr uint64, pool *dump.Pool) {
	db := r.view.Struct(sqlPackage+"DB", addr)
	pool.Size, pool.InUse = db.Field("maxOpen").Int(), db.Field("numOpen").Int()-db.Field("freeConn").Len()
	requests := db.Field("connRequests")
	if requests.Has("s") { // Before Go 1.23 it is a map.
		requests = requests.Field("s")
	}
	pool.Waiting = requests.Len()
}

func (r *Reader) findConnections(s *Stack, db uint64) (holds []Hold) {
	if slices.ContainsFunc(sqlBystanders, func(function string) bool { return r.find(s, function) >= 0 }) {
		return nil
	}
	for i, frame := range s.Frames {
		function := r.callOf(frame).function
		if goframe.IsRuntime(function) {
			continue
		}
		if function == sqlGetConn && i > 0 {
			callee := r.callOf(s.Frames[i-1]).function
			if goframe.IsRuntime(callee) {
				continue // It waits, as most goroutines do when a pool is searched.
			}
			// A connection counts as in use from before the driver is asked for it.
			if strings.HasSuffix(callee, ".Connect") && r.receiver(s, i) == db {
				holds = append(holds, Hold{})
			}
		}
		inCall := strings.HasPrefix(function, sqlPackage)
		for _, p := range r.live(s, i) {
			if _, isOnStack := s.word(p); isOnStack {
				continue // Every owner is on the heap.
			}
			if inCall && r.view.Word(p) == db && r.isInUse(r.view.Struct(sqlPackage+"driverConn", p), db) {
				holds = append(holds, Hold{Slot: p, InCall: true})
			} else if conn := r.connectionBehind(p, db); conn != 0 {
				holds = append(holds, Hold{Slot: conn, InCall: inCall})
			}
		}
	}
	return holds
}

// sqlBystanders are the calls that refer to the connections of other goroutines.
var sqlBystanders = []string{
	sqlPackage + "(*Rows).awaitDone", sqlPackage + "(*Tx).awaitDone", sqlPackage + "(*Stmt).finalClose",
}

// connectionBehind returns the connection of the owner at p, or of the one that p wraps, or zero.
// Only the first field of a wrapper is looked at, since a later word may be of the next object on the heap.
func (r *Reader) connectionBehind(p, db uint64) uint64 {
	for _, owner := range [...]uint64{p, r.view.FirstPointer(p)} {
		if conn := r.connectionOf(owner, db); conn != 0 {
			return conn
		}
	}
	return 0
}

// connectionOf returns the connection of db that an open Rows, Tx or Conn at p has, or zero.
func (r *Reader) connectionOf(p, db uint64) uint64 {
	// Each of them begins with the DB or with its driverConn, which begins with the DB. Few other objects do.
	if first := r.view.Word(p); first != db && r.view.Word(first) != db {
		return 0
	}
	for _, owner := range sqlOwners {
		if !r.view.Has(owner.name) {
			continue // The program never makes one.
		}
		v := r.view.Struct(owner.name, p)
		if conn := v.Field("dc"); owner.isOpen(v, db) && r.isInUse(conn.Elem(), db) {
			return conn.Pointer()
		}
	}
	return 0
}

// sqlOwners lists what can own a connection. A Tx or Conn forgets it when it ends, and a Rows does not.
var sqlOwners = []struct {
	name   string
	isOpen func(v gobinary.Value, db uint64) bool
}{
	{sqlPackage + "Rows", func(v gobinary.Value, _ uint64) bool {
		return v.Field("rowsi").IsSet() && !v.Field("closed").Bool()
	}},
	{sqlPackage + "Tx", func(v gobinary.Value, db uint64) bool {
		return v.Field("db").Pointer() == db && v.Field("txi").IsSet()
	}},
	// A Conn has no interface. Its lock tells it from a struct with only a DB, which other pointers follow.
	{sqlPackage + "Conn", func(v gobinary.Value, db uint64) bool {
		return v.Field("db").Pointer() == db && v.Field("closemu").FirstWord() < 1<<16 &&
			uint32(v.Field("done").FirstWord()) == 0
	}},
}

// isInUse reports whether conn is a driverConn that db has given out.
func (r *Reader) isInUse(conn gobinary.Value, db uint64) bool {
	return conn.Field("db").Pointer() == db && conn.Field("ci").IsSet() && conn.Field("inUse").Bool()
}
