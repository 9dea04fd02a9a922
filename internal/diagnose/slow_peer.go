package diagnose

// From outside, a request that is stuck looks like one that is meant to wait, such as a long poll.
// So a silent peer is a warning only if all of these hold, and is otherwise information:
//
//   - No task that waited for the peer at the first look has gone on by the second.
//   - Several tasks wait in the application's code. A program has few long polls, but stuck requests pile up.
//   - Those are not in a function whose name says that it waits for events, such as Watch or Recv.

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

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
	var findings []dump.Finding
	for _, peer := range awaitedPeers(p.Dump) {
		if len(peer.sites) > 0 && (peer.sites[0].frame.Kind == events.AppFrame || peer.waiting >= minStuckRequests) {
			findings = append(findings, peer.finding(p.Dump))
		}
	}
	slices.SortStableFunc(findings, func(a, b dump.Finding) int {
		return cmp.Or(a.Severity.Compare(b.Severity), cmp.Compare(len(b.Culprits), len(a.Culprits)))
	})
	return findings[:min(len(findings), maxSitesReported)]
}

// An awaitedPeer is a server, and the tasks that have waited for it from the first look to the second.
type awaitedPeer struct {
	address string
	// waiting counts those tasks, and requests those of them that are not meant to wait.
	waiting, requests int
	// sites has those of requests first, then the application's others, and within each the one with the most tasks.
	sites []*peerSite
	// isAdvancing says that another task has stopped waiting for it meanwhile.
	isAdvancing bool
}

// A peerSite is a place where tasks wait for a peer.
type peerSite struct {
	frame events.Frame
	via   string
	// isRequest says that the site is the application's, and that nothing says it is meant to wait.
	isRequest bool
	tasks     []uint64
}

// awaitedPeers returns the peers that tasks wait for, in order of address.
func awaitedPeers(d *dump.Dump) []*awaitedPeer {
	peers := map[string]*awaitedPeer{}
	for _, group := range d.Groups() {
		wait := group.Task.Wait
		if wait == nil || wait.Peer == "" {
			continue
		}
		if peers[wait.Peer] == nil {
			peers[wait.Peer] = &awaitedPeer{address: wait.Peer}
		}
		peers[wait.Peer].add(&group.Task, group.IDs)
	}
	for _, peer := range peers {
		for _, site := range peer.sites {
			slices.Sort(site.tasks)
		}
		slices.SortFunc(peer.sites, func(a, b *peerSite) int {
			return cmp.Or(cmp.Compare(b.rank(), a.rank()), cmp.Compare(len(b.tasks), len(a.tasks)),
				slices.Compare(a.tasks, b.tasks))
		})
	}
	return slices.SortedFunc(maps.Values(peers), func(a, b *awaitedPeer) int { return cmp.Compare(a.address, b.address) })
}

// add adds tasks that differ from task only in their ids.
func (peer *awaitedPeer) add(task *dump.Task, ids []uint64) {
	peer.isAdvancing = peer.isAdvancing || task.Wait.Advancing
	if !task.Wait.Unchanged {
		return
	}
	frame, via := task.Site()
	isRequest := frame.Kind == events.AppFrame && !awaitsEvents(frame.Function) && !awaitsEvents(task.Stack.Callee(frame))
	i := slices.IndexFunc(peer.sites, func(s *peerSite) bool { return s.frame == frame && s.isRequest == isRequest })
	if i < 0 {
		i = len(peer.sites)
		peer.sites = append(peer.sites, &peerSite{frame: frame, via: via, isRequest: isRequest})
	}
	peer.sites[i].tasks = append(peer.sites[i].tasks, ids...)
	peer.waiting += len(ids)
	if isRequest {
		peer.requests += len(ids)
	}
}

// rank says how likely it is that something is wrong at the site.
func (s *peerSite) rank() int {
	switch {
	case s.isRequest:
		return 2
	case s.frame.Kind == events.AppFrame:
		return 1
	default:
		return 0
	}
}

func (peer *awaitedPeer) finding(d *dump.Dump) dump.Finding {
	site := peer.sites[0]
	finding := dump.Finding{
		Severity: dump.Info, Remedy: slowPeerRemedy,
		Site: site.frame.Function, Culprits: site.tasks, Affected: peer.waiting - len(site.tasks),
	}
	verb := agree(len(site.tasks), "has", "have")
	finding.Message = fmt.Sprintf("%s in %s %s waited at least %s for an answer from %s",
		printable.Count(len(site.tasks), "task"), tasktext.Site(site.frame, site.via, events.Frame{}), verb,
		printable.Duration(d.Interval), peer.address)
	if finding.Affected > 0 {
		finding.Message += ", and " + printable.Number(finding.Affected) + " more elsewhere"
	}
	switch {
	case peer.isAdvancing:
		finding.Message += ". Others have got one meanwhile, or have given up."
	case peer.requests < minStuckRequests:
		finding.Message += ". That may be intended, as in a long poll or a stream."
	default:
		finding.Severity = dump.Warning
		finding.Message += ". None has got one."
	}
	return finding
}

// eventWords are the words by which the name of a function says that it waits for events.
var eventWords = []string{
	"blpop", "brpop", "consume", "consumer", "follow", "listen", "listener", "longpoll", "poll", "poller", "receive",
	"recv", "stream", "subscribe", "subscriber", "subscription", "tail", "watch", "watcher",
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
	// closureSuffix matches what the name of a closure adds to that of its function, as in "main.watch.func1.2".
	closureSuffix = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\.[a-z]*\d+|-range\d+)+$`) })
	// wordInName matches each word of "watchPrices", "lambda$watch$0" or "BLPop".
	wordInName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Z]*[a-z]+`) })
)
