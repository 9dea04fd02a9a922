//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/internal/testtarget"
)

// A shop is a running Spring Boot service, with Tomcat on virtual threads, HikariCP and H2.
type shop struct {
	*testtarget.Process
	jdk      testtarget.JDK
	url, dir string
}

func newShop(t *testing.T, jdk testtarget.JDK, p *testtarget.Process, dir string) shop {
	t.Helper()
	return shop{p, jdk, "http://127.0.0.1:" + p.Detail(t, "port"), dir}
}

// order returns when the service has answered, or the test has ended.
func (s shop) order(t *testing.T, item, delayMillis int) error {
	url := fmt.Sprintf("%s/order?item=%d&delay=%d", s.url, item, delayMillis)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && string(body) != "ok" {
		return fmt.Errorf("%s: %s", response.Status, body)
	}
	return err
}

// warmUp sends requests until C2 has compiled a method in each layer of their path.
func (s shop) warmUp(t *testing.T) {
	t.Helper()
	const batches, batchSize = 40, 1000
	var missing []string
	for range batches {
		for range batchSize {
			check(t, s.order(t, 2, 0))
		}
		code := compiledCode(t, s.jdk, s.Process)
		missing = slices.DeleteFunc([]string{
			"org.apache.catalina.core.ApplicationFilterChain.",
			"org.springframework.web.servlet.DispatcherServlet.doDispatch",
			"org.springframework.jdbc.core.JdbcTemplate.",
			"org.h2.command.",
		}, func(method string) bool { return strings.Contains(code, " 4 0 "+method) })
		if len(missing) == 0 {
			return
		}
	}
	t.Fatalf("C2 has not compiled %q", missing)
}

// hold leaves n requests waiting under a function.
func (s shop) hold(t *testing.T, n, item, delayMillis int, function string) {
	t.Helper()
	var requests sync.WaitGroup
	t.Cleanup(requests.Wait)
	for range n {
		requests.Go(func() { _ = s.order(t, item, delayMillis) }) // It is cancelled when the test ends.
	}
	isFunction := func(f testtarget.Frame) bool { return f.Function == function }
	testtarget.Await(t, "requests in "+function, func() bool {
		s.Step(t)
		waiting := 0
		for _, thread := range testtarget.ReadJavaThreads(t, s.dir) {
			if slices.ContainsFunc(thread.Stack, isFunction) && thread.State == "TIMED_WAITING" {
				waiting++
			}
		}
		return waiting == n
	})
}

// wantRightStacks holds requests in a sleep, in a transaction, in H2 and in the pool, and compares their stacks.
func (s shop) wantRightStacks(t *testing.T) *dump.Dump {
	t.Helper()
	const lockedItem, inH2 = 1, "org.h2.mvstore.tx.Transaction.waitForThisToEnd"
	const inTransaction = "com.example.shop.Shop$Ledger.settle"
	s.hold(t, 2, 2, 1_800_000, "com.example.shop.Shop.ship")
	s.hold(t, 1, 0, 1_800_000, inTransaction)
	s.hold(t, 2, lockedItem, 0, inH2)
	s.hold(t, 3, 2, 0, "com.zaxxer.hikari.util.ConcurrentBag.borrow")

	d := dumpJSON(t, s.Process, "-all")
	s.Step(t)
	wantAsTheJDKSays(t, s.jdk, d, testtarget.ReadJavaThreads(t, s.dir))
	wantShopKinds(t, d)
	s.wantExhaustedPool(t, inTransaction, inH2)

	var want []string
	if s.jdk.MonitorsPin() {
		want = []string{"monitor com.example.shop.Shop.reserve", "monitor com.example.shop.Shop.reserve"}
	}
	wantEqual(t, "mounted", mountedSites(d), want)
	for _, task := range d.Tasks {
		if task.Pin != nil {
			wantPhrases(t, "the remedy", task.Pin.Remedy, "library org.h2")
		}
	}
	return d
}

// wantExhaustedPool checks that why blames the three requests that, as the JDK says, are in these functions.
func (s shop) wantExhaustedPool(t *testing.T, functions ...string) {
	t.Helper()
	var holders []uint64
	holds := func(f testtarget.Frame) bool { return slices.Contains(functions, f.Function) }
	for _, thread := range testtarget.ReadJavaThreads(t, s.dir) {
		if slices.ContainsFunc(thread.Stack, holds) {
			holders = append(holders, thread.ID)
		}
	}
	slices.Sort(holders)

	d := whyOfJVM(t, s.Process)
	wantEqual(t, "culprits", slices.Sorted(slices.Values(findingOf(t, d, dump.PoolExhausted).Culprits)), holders)
	if len(d.Pools) != 1 || len(holders) != 3 {
		t.Fatalf("want one pool with three holders, got %+v and %v", d.Pools, holders)
	}
	wantEqual(t, "the pool", d.Pools[0], dump.Pool{
		Kind: "HikariCP", Object: d.Pools[0].Object, Name: "HikariPool-1", Size: 3, InUse: 3, Waiting: 3,
		Holders: []dump.Holder{
			{Task: holders[0], Inferred: true}, {Task: holders[1], Inferred: true}, {Task: holders[2], Inferred: true},
		},
		Setting: "maximumPoolSize",
	})
}

func wantShopKinds(t *testing.T, d *dump.Dump) {
	t.Helper()
	for prefix, want := range map[string]events.FrameKind{
		"com.example.shop.":    events.AppFrame,
		"org.springframework.": events.LibraryFrame,
		"org.apache.":          events.LibraryFrame,
		"org.h2.":              events.LibraryFrame,
		"com.zaxxer.":          events.LibraryFrame,
		"jakarta.":             events.LibraryFrame,
		"java.":                events.RuntimeFrame,
	} {
		got := map[events.FrameKind]bool{}
		for task := range d.All() {
			for _, frame := range task.Stack {
				if strings.HasPrefix(frame.Function, prefix) {
					got[frame.Kind] = true
				}
			}
		}
		wantEqual(t, "the kinds of frames in "+prefix, got, map[events.FrameKind]bool{want: true})
	}
}

func TestAWarmSpringServiceHasTheJDKsStacks(t *testing.T) {
	forEachJDK(t, func(t *testing.T, jdk testtarget.JDK) {
		dir := t.TempDir()
		// With the last of these a busy compiler does not raise its thresholds, so fewer requests do.
		options := []string{"-XX:+UseG1GC", "-Xmx256m", "-XX:Tier4LoadFeedback=100000"}
		s := newShop(t, jdk, jdk.StartShop(t, options, dir), dir)
		s.warmUp(t)
		wantEqual(t, "main", s.wantRightStacks(t).Process.Main, "com.example.shop.Shop")
	})
}

// The main class is then Spring Boot's launcher, and the application is found elsewhere.
func TestASpringServiceInAnExecutableJarKnowsItsOwnFrames(t *testing.T) {
	t.Parallel()
	jdk, dir := testtarget.JDKs(t)[0], t.TempDir()
	s := newShop(t, jdk, jdk.StartShopJar(t, []string{"-XX:TieredStopAtLevel=1"}, dir), dir)
	wantPhrases(t, "main", s.wantRightStacks(t).Process.Main, "shop.jar")
}
