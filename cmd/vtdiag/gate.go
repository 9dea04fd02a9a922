package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/store/atomicfile"
	"github.com/vtdiag/vtdiag/internal/watch"
	"github.com/vtdiag/vtdiag/internal/watch/gate"
)

func gateFlags() []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{
			Name:  "fail-on-pin",
			Usage: "exit with status 1 if the command has a pin, or is not watched; give go test -count=1",
		},
		&cli.BoolFlag{Name: "fail-on-child-wait", Usage: "like -fail-on-pin, and count waits for a child process too"},
		&cli.StringFlag{Name: "accept", Usage: "do not fail for pins at the sites in `FILE`", OnlyOnce: true},
		&cli.StringFlag{Name: "write-accept", Usage: "add the sites of the command's pins to `FILE`, for -accept"},
	}
}

// A runGate is a gate as the flags of [gateFlags] set it up.
type runGate struct {
	gate.Gate
	// fails says that a pin is to fail the run.
	fails bool
	// writeTo names the file of -write-accept, and written is what that has.
	writeTo string
	written gate.Accepted
}

// newRunGate reads and checks the files, so that a mistake in one shows before the command runs.
func newRunGate(cmd *cli.Command) (*runGate, error) {
	g := &runGate{fails: cmd.Bool("fail-on-pin") || cmd.Bool("fail-on-child-wait"), writeTo: cmd.String("write-accept")}
	g.CountsChildWaits = cmd.Bool("fail-on-child-wait")
	var err error
	if name := cmd.String("accept"); name != "" {
		g.Accepted, err = readAccepted(name)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%w; -write-accept writes such a file", err)
		} else if err != nil {
			return nil, err
		}
	}
	if g.writeTo == "" || atomicfile.IsStream(g.writeTo) {
		return g, nil
	}
	g.written, err = readAccepted(g.writeTo)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return g, atomicfile.Check(g.writeTo)
}

func readAccepted(name string) (gate.Accepted, error) {
	file, err := os.Open(name)
	if err != nil {
		return gate.Accepted{}, err
	}
	defer file.Close()
	accepted, err := gate.ReadAccepted(file)
	if err != nil {
		return gate.Accepted{}, fmt.Errorf("%s: %w", name, err)
	}
	return accepted, nil
}

// writeAccepted does what -write-accept asks, if that is given.
func (g *runGate) writeAccepted() error {
	if g.writeTo == "" {
		return nil
	}
	added := g.AcceptSeen(&g.written)
	err := atomicfile.Write(g.writeTo, func(w io.Writer) error {
		_, err := io.WriteString(w, g.written.String())
		return err
	})
	if err == nil {
		tell(fmt.Sprintf("added %s to %s", printable.Count(added, "site"), g.writeTo))
	}
	return err
}

// check returns the error of -fail-on-pin, if that is given and the gate fails.
func (g *runGate) check(coverage watch.Coverage) error {
	if !g.fails {
		return nil
	}
	if note := g.Excused(); note != "" {
		tell(note)
	}
	if err := g.Check(coverage); err != nil {
		return fmt.Errorf("-fail-on-pin: %w", err)
	}
	return nil
}
