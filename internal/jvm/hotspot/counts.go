//go:build linux

package hotspot

// ThreadCounts are the JVM's counters of threads.
type ThreadCounts struct {
	// IDs counts those that it has given out: one to each java.lang.Thread as that is
	// constructed, and one to each of its own threads that has no such object.
	IDs uint64
	// Ended counts the platform threads that have ended, short of the JVM's own.
	Ended uint64
}

// CountThreads reads the counters. They are zero if the JVM lacks one, as it does with -XX:-UsePerfData.
func (r *Reader) CountThreads() ThreadCounts {
	class := r.BootClass(threadIDsClass)
	if _, ok := r.findField(class, nextThreadIDField); !ok || r.startedThreads == 0 {
		return ThreadCounts{}
	}
	// The field is zero until the class is initialized.
	counter := r.static(class, nextThreadIDField, wordSize).word(0)
	if counter == 0 {
		return ThreadCounts{}
	}
	next, live, started := r.word(counter), r.word(r.liveThreads), r.word(r.startedThreads)
	return ThreadCounts{IDs: max(next, 1) - 1, Ended: started - min(live, started)}
}
