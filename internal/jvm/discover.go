//go:build linux

package jvm

import (
	"slices"

	"github.com/vtdiag/vtdiag/internal/jvm/hotspot"
	"github.com/vtdiag/vtdiag/internal/jvm/java"
)

// A route finds an object from a static field or a thread. Unlike an address, it outlasts a collection.
type route struct {
	find func(*reader) hotspot.Object
}

// follow returns what a route leads to. It follows each once in an attempt.
func (r *reader) follow(to *route) hotspot.Object {
	if r.followedIn != r.Attempts() {
		r.followed, r.followedIn = map[*route]hotspot.Object{}, r.Attempts()
	}
	found, ok := r.followed[to]
	if !ok {
		found = to.find(r)
	}
	if !ok && r.OK() {
		r.followed[to] = found
	}
	return found
}

// A set is the hash set of a container's threads, or the registry of containers.
type set struct {
	route
	isRegistry bool
	// container is the name that its tasks get.
	container string
	// scope is nil unless it is a scope's.
	scope *java.Scope
}

// A discovery is a container, or the scopes of one thread, whose members are yet to be read.
type discovery struct {
	// owner is the id of the thread whose scopes these are, or zero.
	owner     uint64
	stretches []stretch
}

// whole returns the stretch of all of a set's bins.
func (r *reader) whole(s *set) stretch {
	length := tableOf(r.follow(&s.route)).Len()
	return stretch{set: s, to: length, length: length}
}

// discoverRoots returns the root, the registry, and the scopes of platform threads.
func (r *reader) discoverRoots() []discovery {
	found := []discovery{{stretches: []stretch{
		r.whole(&set{route: route{(*reader).rootMembers}}),
		r.whole(&set{route: route{(*reader).registry}, isRegistry: true}),
	}}}
	threads, _ := r.readThreads(r.Threads(nil))
	for _, t := range threads {
		found = append(found, r.discoverScopes(routeTo(t)))
	}
	return found
}

// routeTo leads to the java.lang.Thread of a platform thread. Once that thread has ended,
// the JVM may use its handle for any other object, which is no fault.
func routeTo(t hotspot.Thread) *route {
	return &route{func(r *reader) hotspot.Object {
		if self := r.Object(r.Resolve(t.Self)); self.Is(r.jdk.thread) {
			return self
		}
		return r.Object(0)
	}}
}

// discoverScopes returns the scopes that a thread has open. Each is found again by its depth.
func (r *reader) discoverScopes(thread *route) discovery {
	id := r.idOf(r.follow(thread))
	found := discovery{owner: id}
	for depth := range r.scopesOf(r.follow(thread)) {
		members := func(r *reader) hotspot.Object {
			owner := r.follow(thread)
			if scopes := r.scopesOf(owner); depth < len(scopes) && r.idOf(owner) == id {
				return r.membersOf(scopes[depth])
			}
			return r.Object(0)
		}
		s := &set{route: route{members}, container: java.ScopeName, scope: &java.Scope{Owner: id}}
		found.stretches = append(found.stretches, r.whole(s))
	}
	return found
}

// discoverScopesOfMember returns the scopes of a task, which is found again by its hash and id in a set.
func (r *reader) discoverScopesOfMember(in *set, id uint64, hash int) discovery {
	return r.discoverScopes(&route{func(r *reader) hotspot.Object {
		for _, member := range r.membersWith(r.follow(&in.route), hash) {
			if r.idOf(member) == id {
				return member
			}
		}
		return r.Object(0)
	}})
}

// discoverRegistered describes the container that a member of the registry refers to.
func (r *reader) discoverRegistered(registry *set, reference hotspot.Object, hash int) discovery {
	// Among very many members, two may have one hash.
	rank := slices.IndexFunc(r.membersWith(r.follow(&registry.route), hash), func(o hotspot.Object) bool {
		return o.Ref == reference.Ref
	})
	container := func(r *reader) hotspot.Object {
		if equals := r.membersWith(r.follow(&registry.route), hash); 0 <= rank && rank < len(equals) {
			return equals[rank].Follow("referent")
		}
		return r.Object(0)
	}
	referent := reference.Follow("referent")
	if hasClass(referent, scopeContainerClass) { // A scope is registered if its owner is not tracked.
		return r.discoverScopes(&route{func(r *reader) hotspot.Object { return container(r).Follow("owner") }})
	}
	members := func(r *reader) hotspot.Object { return r.membersOf(container(r)) }
	return discovery{stretches: []stretch{r.whole(&set{route: route{members}, container: containerName(referent)})}}
}
