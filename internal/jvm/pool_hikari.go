//go:build linux

package jvm

import (
	"slices"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
)

// HikariCP keeps an entry for each connection in a ConcurrentBag, on whose queue the borrowers park. Each loan
// makes a new proxy of the connection, which forgets the connection when it is closed.
var hikariPool = poolKind{
	name:    java.HikariPool,
	read:    readHikariPool,
	slotsOf: hikariSlotsOf,
}

const (
	hikari     = "com.zaxxer.hikari."
	bagClass   = hikari + "util.ConcurrentBag"
	proxyClass = hikari + "pool.ProxyConnection"
	entryInUse = 1
	maxEntries = 1 << 14
)

// pathsToProxy lead from the variables of a holder to its proxy, by the class that they start at.
var pathsToProxy = map[string][]string{
	proxyClass:                     nil,
	hikari + "pool.ProxyStatement": {"connection"},
	hikari + "pool.ProxyResultSet": {"connection"},
	"org.springframework.transaction.support.DefaultTransactionStatus": {
		"transaction", "connectionHolder", "currentConnection",
	},
	"org.springframework.transaction.interceptor.TransactionAspectSupport$TransactionInfo": {
		"transactionStatus", "transaction", "connectionHolder", "currentConnection",
	},
}

func readHikariPool(r *reader, blocker hotspot.Object, waiter place) *dump.Pool {
	for _, call := range r.callsOf(waiter, func(function string) bool { return function == java.BorrowFunction }) {
		for _, bag := range call.Objects() {
			if !isBagOf(bag, blocker) {
				continue
			}
			config, waiters := bag.Follow("listener", "config"), bag.Follow("waiters")
			pool := &dump.Pool{
				Name: config.Follow("poolName").Text(), Size: config.Int(config.Field("maxPoolSize")),
				Waiting: waiters.Int(waiters.Field("value")), Setting: "maximumPoolSize",
			}
			for _, ref := range entriesOf(bag) {
				if isInUse(r.Object(ref)) {
					pool.InUse++
				}
			}
			return pool
		}
	}
	return nil
}

// isBagOf reports whether o is the bag whose borrowers have a blocker.
func isBagOf(o, blocker hotspot.Object) bool {
	const queueItself = "transferer" //nolint:misspell // The JDK spells it so.
	return hasClass(o, bagClass) && o.Follow("handoffQueue", queueItself).IsSame(blocker)
}

func entriesOf(bag hotspot.Object) []hotspot.Ref {
	array := bag.Follow("sharedList", "array")
	return array.Elements(nil, 0, min(array.Len(), maxEntries))
}

func isInUse(entry hotspot.Object) bool { return entry.Int(entry.Field("state")) == entryInUse }

// hikariSlotsOf numbers a connection by its place in the bag.
func hikariSlotsOf(r *reader, blocker hotspot.Object, task place) (slots []int) {
	isOutsideJDK := func(function string) bool { return !java.HasAnyPrefix(function, "java.", "jdk.", "sun.") }
	for _, call := range r.callsOf(task, isOutsideJDK) {
		for _, o := range call.Objects() {
			proxy := proxyBehind(o)
			entry := proxy.Follow("poolEntry")
			bag := entry.Follow("hikariPool", "connectionBag")
			if !isInUse(entry) || !proxy.Follow("delegate").IsSame(entry.Follow("connection")) || !isBagOf(bag, blocker) {
				continue
			}
			isEntry := func(ref hotspot.Ref) bool { return r.Object(ref).IsSame(entry) }
			if slot := slices.IndexFunc(entriesOf(bag), isEntry); slot >= 0 {
				slots = append(slots, slot)
			}
		}
	}
	return slots
}

// proxyBehind returns the proxy of a connection that o is or leads to, or null.
func proxyBehind(o hotspot.Object) hotspot.Object {
	if !java.HasAnyPrefix(o.Class.Name, hikari, "org.springframework.") {
		return o.Null()
	}
	for class, path := range pathsToProxy {
		if !o.Extends(class) {
			continue
		}
		if proxy := followIfThere(o, path...); proxy.Extends(proxyClass) {
			return proxy
		}
	}
	return o.Null()
}
