package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/vtdiag/vtdiag/internal/target/focus"
)

const (
	formatText = "text"
	formatJSON = "json"
)

func formatFlag() cli.Flag {
	return &cli.StringFlag{
		Name: "format", Value: formatText, Usage: "`FORMAT` of the output: text or json",
		Validator: func(format string) error {
			if format != formatText && format != formatJSON {
				return errors.New("use text or json")
			}
			return nil
		},
	}
}

func wantsJSON(cmd *cli.Command) bool { return cmd.String("format") == formatJSON }

// pidArgument returns the command's only argument, a pid.
func pidArgument(cmd *cli.Command) (int, error) {
	if cmd.NArg() != 1 {
		return 0, badUsage(cmd, "give one pid, which vtdiag ps lists")
	}
	return parsePID(cmd, cmd.Args().First())
}

func parsePID(cmd *cli.Command, text string) (int, error) {
	pid, err := strconv.ParseInt(text, 10, 32)
	if err != nil || pid <= 0 {
		return 0, badUsage(cmd, fmt.Sprintf("%q is not a pid, which vtdiag ps lists", text))
	}
	return int(pid), nil
}

func noArguments(cmd *cli.Command) error {
	if cmd.Args().Present() {
		return badUsage(cmd, fmt.Sprintf("unexpected argument %q", cmd.Args().First()))
	}
	return nil
}

// durationFlag returns -duration. Zero stands for no end.
func durationFlag(value time.Duration, usage string) cli.Flag {
	return &cli.DurationFlag{
		Name: "duration", Value: value, Usage: usage + ": a `TIME` such as 30s", HideDefault: value == 0,
		Validator: func(d time.Duration) error {
			if d < 0 {
				return errors.New("use a duration such as 30s")
			}
			return nil
		},
	}
}

// withDuration returns a context that ends after -duration, if that is set.
func withDuration(ctx context.Context, cmd *cli.Command) (context.Context, context.CancelFunc) {
	if d := cmd.Duration("duration"); d > 0 {
		return context.WithTimeout(ctx, d)
	}
	return context.WithCancel(ctx)
}

// appFlag returns -app, which may be repeated.
func appFlag() cli.Flag {
	return &cli.GenericFlag{
		Name: "app", Value: new(appPrefixes), HideDefault: true,
		Usage: "count functions that begin with `PREFIX` as the application's; may be repeated",
	}
}

// appValue returns every prefix that -app was given.
func appValue(cmd *cli.Command) focus.App {
	if prefixes, ok := cmd.Generic("app").(*appPrefixes); ok {
		return focus.App(*prefixes)
	}
	return nil
}

type appPrefixes focus.App

func (a *appPrefixes) String() string { return strings.Join(*a, " ") }
func (a *appPrefixes) Get() any       { return a }

func (a *appPrefixes) Set(prefix string) error {
	if prefix == "" {
		return errors.New("give the start of a function's name, such as example.com/billing or com.example.billing")
	}
	*a = append(*a, prefix)
	return nil
}

// ignoreFlag returns -ignore, which may be repeated. A [cli.StringSliceFlag] would split "a{1,2}" at its comma.
func ignoreFlag() cli.Flag {
	return &cli.GenericFlag{
		Name: "ignore", Value: new(ignorePatterns), HideDefault: true,
		Usage: "leave out pins whose blocker or stack matches `REGEXP`; may be repeated",
	}
}

// ignoreValue returns an expression that matches what any -ignore does, or nil if there is none.
func ignoreValue(cmd *cli.Command) *regexp.Regexp {
	if patterns, ok := cmd.Generic("ignore").(*ignorePatterns); ok {
		return patterns.joined
	}
	return nil
}

type ignorePatterns struct{ joined *regexp.Regexp }

func (p *ignorePatterns) Get() any { return p }

func (p *ignorePatterns) String() string {
	if p.joined == nil {
		return ""
	}
	return p.joined.String()
}

func (p *ignorePatterns) Set(pattern string) (err error) {
	p.joined, err = focus.Either(p.joined, pattern)
	return err
}

func checkRegexp(text string) error {
	_, err := regexp.Compile(text)
	return err
}

// regexpValue returns the value of a flag that checkRegexp has passed, or nil if it is empty.
func regexpValue(cmd *cli.Command, name string) *regexp.Regexp {
	if cmd.String(name) == "" {
		return nil
	}
	return regexp.MustCompile(cmd.String(name))
}
