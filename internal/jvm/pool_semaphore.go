//go:build linux

package jvm

import (
	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
)

// A Semaphore records only how many permits are left: neither how many it began with, nor who has the others.
var semaphorePool = poolKind{
	name: java.SemaphorePool,
	read: func(*reader, hotspot.Object, place) *dump.Pool {
		return &dump.Pool{Setting: "the Semaphore's permits"}
	},
}
