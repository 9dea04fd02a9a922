package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/events"
	"github.com/vtdiag/vtdiag/events/jfr"
	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/render/tracer"
	"github.com/vtdiag/vtdiag/internal/target/input"
	"github.com/vtdiag/vtdiag/internal/wall"
	"github.com/vtdiag/vtdiag/internal/watch/sites"
)

func printCommand() *cli.Command {
	return &cli.Command{
		Name:      "print",
		Usage:     "show the events of a flight recording, vtdiag's or a JVM's",
		ArgsUsage: "FILE | -",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "events", Usage: "show only these `KINDS`: start, end, pinned, submit-failed"},
			formatFlag(),
			appFlag(),
			&cli.BoolFlag{Name: "stacks", Usage: "add each event's stack to the text"},
			&cli.BoolFlag{Name: "summary", Usage: "give the findings and the exit, and rank the sites, instead"},
			&cli.StringFlag{Name: "o", Usage: "write pinned time to `FILE` instead: .pb.gz, .html or .folded"},
		},
		Action: runPrint,
	}
}

func runPrint(ctx context.Context, cmd *cli.Command) error {
	kinds, err := parseKinds(cmd.String("events"))
	switch {
	case err != nil:
		return badUsage(cmd, err.Error())
	case cmd.NArg() != 1:
		return badUsage(cmd, "give one recording, or - for stdin")
	case wantsJSON(cmd) && (cmd.Bool("summary") || cmd.IsSet("o")):
		return badUsage(cmd, "-format json is for the events, not for -summary or -o")
	}
	if err := refuseOverwrite(cmd.Args().First(), cmd.String("o")); err != nil {
		return err
	}
	if cmd.Bool("summary") || cmd.IsSet("o") {
		return summarize(ctx, cmd)
	}
	style := printable.Style(hasColor(os.Stdout))
	out := tracer.NewLister(interruptible{ctx, stdout{}}, wantsJSON(cmd), cmd.Bool("stacks"), style)
	errRead := eachEvent(ctx, cmd, new(jfr.Outline), func(e *events.Event) bool {
		return !slices.Contains(kinds, e.Kind) || out.Add(e)
	})
	return cmp.Or(out.Close(), errRead)
}

// parseKinds parses a list of kinds of event, by vtdiag's names or the JDK's. An empty list means all.
func parseKinds(list string) (kinds []events.Kind, err error) {
	all := events.Kinds()
	if list == "" {
		return all, nil
	}
	for name := range strings.SplitSeq(list, ",") {
		i := slices.IndexFunc(all, func(k events.Kind) bool { return string(k) == name || jfr.EventName(k) == name })
		if i < 0 {
			return nil, fmt.Errorf("%q is no kind of event: use start, end, pinned or submit-failed", name)
		}
		kinds = append(kinds, all[i])
	}
	return kinds, nil
}

// eachEvent calls use with the recording's events for as long as that returns true, and fills in outline.
func eachEvent(ctx context.Context, cmd *cli.Command, outline *jfr.Outline, use func(*events.Event) bool) error {
	app := appValue(cmd)
	return input.Read(ctx, cmd.Args().First(), func(r io.Reader) error {
		for e, err := range jfr.ReadWithOutline(r, outline) {
			if errors.Is(err, jfr.ErrUnfinished) {
				tell(err.Error())
				return nil
			}
			if err != nil {
				return err
			}
			app.Event(e)
			if !use(e) {
				return nil
			}
		}
		return nil
	})
}

// summarize sums up a recording, also what came before a fault in the file.
func summarize(ctx context.Context, cmd *cli.Command) error {
	var pins sites.Tally
	var outline jfr.Outline
	atExit := map[int]int{}
	var errRead error
	// read fails only if it has found nothing to show.
	read := func(also func(*events.Event)) error {
		errRead = eachEvent(ctx, cmd, &outline, func(e *events.Event) bool {
			if e.Kind == events.Pinned {
				pins.AddWhole(e)
				also(e)
			}
			if e.Outcome == events.Exited {
				atExit[e.PID]++
			}
			return true
		})
		if pins.Pins()+len(outline.Findings)+len(outline.Exits) > 0 {
			return nil
		}
		return errRead
	}

	var err error
	if cmd.IsSet("o") {
		err = writeProfile(ctx, cmd, func() (*wall.Profile, error) {
			p := new(wall.Profile)
			return p, read(p.AddPin)
		})
	} else {
		err = read(func(*events.Event) {})
	}
	if err != nil {
		return err
	}
	text := tracer.OutlineText(outline, atExit, dump.TextOptions{Color: hasColor(os.Stdout)})
	_, err = io.WriteString(stdout{}, text+tracer.SitesText(pins.Ranked(time.Now())))
	return cmp.Or(errRead, err)
}
