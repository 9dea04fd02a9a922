package diagnose

// Only tasks in the application's code count, since libraries keep tasks that read their idle connections.
// From outside, a request that is stuck still looks like one that is meant to wait, such as a long poll.
// So a silent peer is a warning only if all of these hold, and is otherwise information:
//
//   - No task that waited for the peer at the first look has gone on by the second.
//   - Several tasks wait. A program has few long polls, but stuck requests pile up.
//   - Those are not in a function whose name says that it waits for events, such as Watch or Recv.

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/render/tasktext"
)

// slowPeer reports tasks that wait for answers from one address, while none arrives.
var slowPeer = rule{kind: dump.SlowPeer, find: findSlowPeers}

// minStuckRequests is how many requests must wait for one peer before that is a warning.
const minStuckRequests = 5

const slowPeerRemedy = "Find out why that server, or the network to it, is slow. " +
	"Give these calls a timeout, and bound how many run at once."

func findSlowPeers(p *pass) []dump.Finding {
	if p.Interval == 0 {
		return nil // One look cannot tell whether answers come.
	}
	peers := awaitedPeers(p.Dump)
	var findings []dump.Finding
	for _, address := range slices.Sorted(maps.Keys(peers)) {
		if peer := peers[address]; peer.requests.count+peer.streams.count > 0 {
			findings = append(findings, peer.finding(address, p.Interval))
		}
	}
	slices.SortStableFunc(findings, func(a, b dump.Finding) int {
		return cmp.Or(a.Severity.Compare(b.Severity), cmp.Compare(len(b.Culprits), len(a.Culprits)))
	})
	return findings[:min(len(findings), maxSitesReported)]
}

// An awaitedPeer has the application's tasks that have waited for one server from the first look to the second.
type awaitedPeer struct {
	// streams are the tasks that seem meant to wait, and requests the others.
	requests, streams tasksBySite
	// isAdvancing says that another task has stopped waiting for it meanwhile.
	isAdvancing bool
}

// awaitedPeers returns the peers that tasks wait for, by address.
func awaitedPeers(d *dump.Dump) map[string]*awaitedPeer {
	peers := map[string]*awaitedPeer{}
	for _, group := range d.Groups() {
		task := &group.Task
		if task.Wait == nil || task.Wait.Peer == "" {
			continue
		}
		peer := peers[task.Wait.Peer]
		if peer == nil {
			peer = new(awaitedPeer)
			peers[task.Wait.Peer] = peer
		}
		peer.isAdvancing = peer.isAdvancing || task.Wait.Advancing
		site, via := task.Site()
		switch {
		case !task.Wait.Unchanged || site.Kind != events.AppFrame:
		case awaitsEvents(site.Function) || awaitsEvents(task.Stack.Callee(site)):
			peer.streams.add(callSite{site, via}, group.IDs)
		default:
			peer.requests.add(callSite{site, via}, group.IDs)
		}
	}
	return peers
}

func (peer *awaitedPeer) finding(address string, interval time.Duration) dump.Finding {
	blamed := peer.requests
	if blamed.count == 0 {
		blamed = peer.streams
	}
	site, tasks := blamed.largest()
	finding := dump.Finding{
		Severity: dump.Info, Remedy: slowPeerRemedy,
		Site: site.frame.Function, Culprits: tasks, Affected: blamed.count - len(tasks),
	}
	finding.Message = fmt.Sprintf("%s in %s %s waited at least %s for an answer from %s",
		printable.Count(len(tasks), "task"), tasktext.Site(site.frame, site.via, events.Frame{}),
		agree(len(tasks), "has", "have"), printable.Duration(interval), address)
	if finding.Affected > 0 {
		finding.Message += ", and " + printable.Number(finding.Affected) + " more elsewhere"
	}
	switch {
	case peer.isAdvancing:
		finding.Message += ". Others have got one meanwhile, or have given up."
	case peer.requests.count < minStuckRequests:
		finding.Message += ". That may be intended, as in a long poll or a stream."
	default:
		finding.Severity = dump.Warning
		finding.Message += ". None has got one."
	}
	return finding
}

// A callSite is a task's site, and the library's function that it calls.
type callSite struct {
	frame events.Frame
	via   string
}

// tasksBySite holds the ids of tasks. The zero value is empty.
type tasksBySite struct {
	ids   map[callSite][]uint64
	count int
}

func (t *tasksBySite) add(site callSite, ids []uint64) {
	if t.ids == nil {
		t.ids = map[callSite][]uint64{}
	}
	t.ids[site] = append(t.ids[site], ids...)
	t.count += len(ids)
}

// largest returns the site with the most tasks, and their ids in order. Of equals it takes the one with the first id.
func (t *tasksBySite) largest() (largest callSite, tasks []uint64) {
	for site, ids := range t.ids {
		slices.Sort(ids)
		if cmp.Or(cmp.Compare(len(tasks), len(ids)), slices.Compare(ids, tasks)) < 0 {
			largest, tasks = site, ids
		}
	}
	return largest, tasks
}

// eventWords are the words by which the name of a function says that it waits for events, or passes them on.
var eventWords = []string{
	"blpop", "brpop", "consume", "consumer", "copy", "follow", "listen", "listener", "longpoll", "loop", "poll",
	"poller", "pump", "receive", "recv", "relay", "stream", "subscribe", "subscriber", "subscription", "tail",
	"tunnel", "watch", "watcher",
}

// awaitsEvents reports whether a function has one of [eventWords] in its own name. Its package and
// its type do not count, since any request may be read from a type such as InputStream.
func awaitsEvents(function string) bool {
	name := closureSuffix().ReplaceAllString(function, "")
	name = name[strings.LastIndexByte(name, '.')+1:]
	return slices.ContainsFunc(wordInName().FindAllString(name, -1), func(word string) bool {
		return slices.Contains(eventWords, strings.ToLower(word))
	})
}

var (
	// closureSuffix matches what follows a function's own name, as in "main.watch[...].func1.2".
	closureSuffix = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(\[\.\.\.\]|\.(func|gowrap|deferwrap)?\d+|-range\d+)+$`)
	})
	// wordInName matches each word of "watchPrices", "lambda$watch$0" or "BLPop".
	wordInName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Z]*[a-z]+`) })
)
