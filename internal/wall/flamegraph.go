package wall

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/google/pprof/driver"
	"github.com/google/pprof/profile"
)

// writeFlameGraph writes the flame graph of pprof's web interface, which needs no other file.
// pprof offers it only as a page, so this stands in for its command line and its server.
//
// pprof looks for saved views in [os.UserConfigDir], and fails if the environment names none.
func (p *Profile) writeFlameGraph(w io.Writer) error {
	args := []string{"-http=localhost:1", "-no_browser", "-symbolize=none", "profile"}
	return driver.PProf(&driver.Options{
		Flagset:    arguments{flag.NewFlagSet("pprof", flag.ContinueOnError), args},
		Fetch:      fetcher{p.pprof(true)},
		UI:         silentUI{},
		HTTPServer: func(server *driver.HTTPServerArgs) error { return writePage(w, server.Handlers["/flamegraph"]) },
	})
}

// writePage writes what handler serves, without any network.
func writePage(w io.Writer, handler http.Handler) error {
	request, err := http.NewRequest(http.MethodGet, "/flamegraph", nil)
	if err != nil {
		return err
	}
	response := page{header: http.Header{}, status: http.StatusOK}
	handler.ServeHTTP(&response, request)
	if response.status != http.StatusOK {
		return fmt.Errorf("drawing the flame graph: %s", &response.Buffer)
	}
	_, err = response.WriteTo(w)
	return err
}

// arguments is a [driver.FlagSet] with fixed arguments.
type arguments struct {
	*flag.FlagSet
	args []string
}

func (a arguments) StringList(name, value, usage string) *[]*string {
	return &[]*string{a.String(name, value, usage)}
}
func (arguments) ExtraUsage() string   { return "" }
func (arguments) AddExtraUsage(string) {}

func (a arguments) Parse(func()) []string {
	_ = a.FlagSet.Parse(a.args) // After a failure, pprof itself reports that it has no source.
	return a.Args()
}

// A fetcher is a [driver.Fetcher] of one profile.
type fetcher struct{ profile *profile.Profile }

func (f fetcher) Fetch(string, time.Duration, time.Duration) (*profile.Profile, string, error) {
	return f.profile, "", nil
}

// silentUI is a [driver.UI] without a user.
type silentUI struct{}

func (silentUI) ReadLine(string) (string, error)     { return "", errors.ErrUnsupported }
func (silentUI) Print(...any)                        {}
func (silentUI) PrintErr(...any)                     {}
func (silentUI) IsTerminal() bool                    { return false }
func (silentUI) WantBrowser() bool                   { return false }
func (silentUI) SetAutoComplete(func(string) string) {}

// A page is an [http.ResponseWriter] in memory.
type page struct {
	bytes.Buffer
	header http.Header
	status int
}

func (p *page) Header() http.Header    { return p.header }
func (p *page) WriteHeader(status int) { p.status = status }
