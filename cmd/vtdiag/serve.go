package main

import (
	"context"

	"github.com/urfave/cli/v3"

	"github.com/vtdiag/vtdiag/internal/server"
)

func serveCommand() *cli.Command {
	return &cli.Command{
		Name:      "serve",
		Usage:     "serve Prometheus metrics, dumps and profiles of processes over HTTP",
		ArgsUsage: "PID... | -all",
		Flags: append(watchFlags(),
			&cli.BoolFlag{Name: "all", Usage: "watch every process that can be read, also new ones"},
			&cli.StringFlag{
				Name: "match", Usage: "with -all, only those whose command line matches `REGEXP`", Validator: checkRegexp,
			},
			&cli.StringFlag{Name: "listen", Value: "127.0.0.1:9464", Usage: "listen on `ADDRESS`"},
			&cli.StringFlag{
				Name: "evidence", Usage: "save a dump and the recent events in `DIR` when a finding appears",
			},
			&cli.StringFlag{
				Name: "web-config", Usage: "take TLS and authentication from this exporter-toolkit `FILE`",
			},
		),
		Action: runServe,
	}
}

func runServe(ctx context.Context, cmd *cli.Command) error {
	opts := server.Options{
		Match: regexpValue(cmd, "match"), Watching: watchOptions(cmd), Note: tell,
		Listen: cmd.String("listen"), WebConfig: cmd.String("web-config"), Evidence: cmd.String("evidence"),
	}
	switch {
	case cmd.Bool("all") == cmd.Args().Present():
		return badUsage(cmd, "give either pids or -all")
	case opts.Match != nil && !cmd.Bool("all"):
		return badUsage(cmd, "-match needs -all")
	}
	for _, arg := range cmd.Args().Slice() {
		pid, err := parsePID(cmd, arg)
		if err != nil {
			return err
		}
		opts.PIDs = append(opts.PIDs, pid)
	}
	return server.Run(ctx, opts)
}
