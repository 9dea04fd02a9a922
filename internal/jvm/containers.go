//go:build linux

package jvm

import (
	"slices"
	"strings"

	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
)

// Each virtual thread is a member of one container. The root's members are in a static
// field. Executors are in a registry of weak references. A scope is found from its owner,
// which keeps a stack of the scopes that it has opened.

const (
	containersClass = "jdk.internal.vm.ThreadContainers"
	// The root has the first class, or with -Djdk.trackAllThreads=false the second.
	trackingRootClass = containersClass + "$RootContainer$TrackingRootContainer"
	countingRootClass = containersClass + "$RootContainer$CountingRootContainer"

	perTaskExecutorClass = "java.util.concurrent.ThreadPerTaskExecutor"
	poolContainerClass   = "jdk.internal.vm.SharedThreadContainer"
	scopeContainerClass  = "jdk.internal.misc.ThreadFlock$ThreadContainerImpl"
)

func (r *reader) rootMembers() hotspot.Object {
	return r.Static(r.BootClass(trackingRootClass), "VTHREADS")
}

func (r *reader) registry() hotspot.Object {
	return r.Static(r.BootClass(containersClass), "CONTAINER_REGISTRY")
}

func hasClass(o hotspot.Object, name string) bool { return !o.IsNull() && o.Class.Name == name }

// membersOf returns the key set of a container's threads, or null.
func (r *reader) membersOf(container hotspot.Object) hotspot.Object {
	switch {
	case hasClass(container, perTaskExecutorClass):
		return container.Follow("threads")
	case hasClass(container, poolContainerClass):
		return container.Follow("virtualThreads")
	case hasClass(container, scopeContainerClass):
		return container.Follow("flock", "threads")
	default:
		return r.Object(0)
	}
}

// containerName returns what kind of container it is, or "" for the root.
func containerName(container hotspot.Object) string {
	var name string
	switch {
	case hasClass(container, scopeContainerClass):
		return java.ScopeName
	case hasClass(container, perTaskExecutorClass):
		name = perTaskExecutorClass
	case hasClass(container, poolContainerClass):
		// The name is the pool's class and identity hash.
		name, _, _ = strings.Cut(container.Follow("name").Text(), "@")
	}
	return name[strings.LastIndexByte(name, '.')+1:]
}

// scopesOf returns the containers of the scopes that a thread has open, outermost first.
func (r *reader) scopesOf(thread hotspot.Object) (scopes []hotspot.Object) {
	const maxDepth = 1024
	scope := r.Object(thread.RefAt(r.jdk.scopes))
	for depth := 0; !scope.IsNull() && depth < maxDepth; depth++ {
		if hasClass(scope, scopeContainerClass) { // The stack also has the bindings of scoped values.
			scopes = append(scopes, scope)
		}
		scope = scope.Follow("previous")
	}
	slices.Reverse(scopes)
	return scopes
}

// countTasks returns the number of virtual threads, from the sizes of the root and the executors.
// It is zero if there are too many executors to ask. Scopes are left out, since only a
// census finds them. platform are the Thread objects of all platform threads.
func (r *reader) countTasks(platform []hotspot.Object) int {
	const maxBins = 4096
	registry := tableOf(r.registry())
	if registry.Len() > maxBins {
		return 0
	}
	count := r.sizeOf(r.rootMembers()) + r.untrackedTasks()
	for index, head := range registry.Elements(nil, 0, registry.Len()) {
		r.eachMember(head, index, func(reference hotspot.Object, _ int) {
			count += r.sizeOf(r.membersOf(reference.Follow("referent")))
		})
	}
	for _, thread := range platform {
		if hasClass(r.Object(thread.RefAt(r.jdk.container)), perTaskExecutorClass) {
			count-- // Such an executor keeps both kinds of thread in one set.
		}
	}
	return max(count, 0)
}

// untrackedTasks returns how many tasks a root has that only counts them, in a LongAdder.
func (r *reader) untrackedTasks() int {
	adder := r.Static(r.BootClass(countingRootClass), "VTHREAD_COUNT")
	return r.sumOf(adder.Long(adder.Field("base")), adder.Follow("cells"))
}
