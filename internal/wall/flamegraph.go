package wall

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/google/pprof/driver"
	"github.com/google/pprof/profile"
)

// writeFlameGraph writes the flame graph of pprof's web interface, which needs no
// other file. pprof offers it only as a page, so this plays its command line and server.
func (p *Profile) writeFlameGraph(w io.Writer) error {
	if _, err := os.UserConfigDir(); err != nil {
		// pprof insists on a place where it could find saved views.
		if err := os.Setenv("HOME", os.DevNull); err != nil {
			return err
		}
	}
	return driver.PProf(&driver.Options{
		Flagset: arguments{flag.NewFlagSet("pprof", flag.ContinueOnError), []string{"-http=localhost:1", "-no_browser", "-symbolize=none", "profile"}},
		Fetch:   fetcher{p.pprof(true)},
		UI:      silence{},
		HTTPServer: func(args *driver.HTTPServerArgs) error {
			request, err := http.NewRequest(http.MethodGet, "/flamegraph", nil)
			if err != nil {
				return err
			}
			response := page{header: http.Header{}, status: http.StatusOK}
			if args.Handlers["/flamegraph"].ServeHTTP(&response, request); response.status != http.StatusOK {
				return fmt.Errorf("drawing the flame graph: %s", &response.Buffer)
			}
			_, err = response.WriteTo(w)
			return err
		},
	})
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
	_ = a.FlagSet.Parse(a.args) // pprof reports that no source is left
	return a.Args()
}

// A fetcher is a [driver.Fetcher] of one profile.
type fetcher struct{ profile *profile.Profile }

func (f fetcher) Fetch(string, time.Duration, time.Duration) (*profile.Profile, string, error) {
	return f.profile, "", nil
}

// silence is a [driver.UI] without a user.
type silence struct{}

func (silence) ReadLine(string) (string, error)     { return "", errors.ErrUnsupported }
func (silence) Print(...any)                        {}
func (silence) PrintErr(...any)                     {}
func (silence) IsTerminal() bool                    { return false }
func (silence) WantBrowser() bool                   { return false }
func (silence) SetAutoComplete(func(string) string) {}

// A page is an [http.ResponseWriter] in memory.
type page struct {
	bytes.Buffer
	header http.Header
	status int
}

func (p *page) Header() http.Header    { return p.header }
func (p *page) WriteHeader(status int) { p.status = status }
