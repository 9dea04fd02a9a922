package main

import (
	"context"
	_ "embed"
	"strings"
	"text/template"

	"github.com/urfave/cli/v3"
)

//go:embed completion.tmpl
var completionScripts string

// completionCommand writes the tree of commands into a script, so that Tab runs
// nothing. The scripts of cli's EnableShellCompletion instead run the line typed
// so far with a marker at its end, which cli would also take from the command of
// vtdiag run; and they complete no long flag with one dash.
func completionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print a script with which a shell completes commands and flags",
		ArgsUsage: "bash | zsh | fish",
		Action:    runCompletion,
	}
}

func runCompletion(_ context.Context, cmd *cli.Command) error {
	scripts := template.Must(template.New("scripts").Funcs(template.FuncMap{
		"name":    func(flag cli.Flag) string { return flag.Names()[0] },
		"usage":   func(flag cli.DocGenerationFlag) string { return strings.ReplaceAll(flag.GetUsage(), "`", "") },
		"escaped": strings.NewReplacer(`'`, `'\''`).Replace, // All three shells take this within single quotes.
	}).Parse(completionScripts))
	script := scripts.Lookup("shell " + cmd.Args().First())
	if script == nil || cmd.NArg() != 1 {
		return badUsage(cmd, "give one shell: bash, zsh or fish")
	}
	return script.Execute(stdout{}, cmd.Root())
}
