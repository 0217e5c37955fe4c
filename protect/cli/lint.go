package cli

import (
	"errors"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"protect/protect/rules"
	"protect/protect/rules/tomlfile"
	"protect/protect/text"
	"protect/protect/tools/lint"
)

var lintFormats = []string{"text", "github"}

func (a *app) lintCommand() *cli.Command {
	return &cli.Command{
		Name: "lint", Usage: "check the rules", ArgsUsage: "[FILE]", Action: a.lint,
		Description: "Needs no network and no secret files, unless --live is given. Restarts nothing.\n" +
			"Exits 2 for errors, 1 if a live check failed, and 0 otherwise, warnings or not.",
		Flags: []cli.Flag{
			rulesFlag(), formatFlag(lintFormats),
			toggle("live", "also try the brokers and their metrics, the state folder, and every server, path and script"),
			toggle("all", "with --live, shorten no list"),
		},
	}
}

func (a *app) lint(c *cli.Context) error {
	format, err := chosenFormat(c, lintFormats)
	if err = errors.Join(err, arguments(c, 0, 1)); err != nil {
		return err
	}
	path := c.Args().First()
	if path == "" {
		if path, err = rulesPath(c); err != nil {
			return err
		}
	}
	written, err := a.readInput(path)
	if err != nil {
		return err
	}
	file, err := rules.Parse(inputName(path), filepath.Dir(path), written)
	refusals, _ := errors.AsType[tomlfile.Problems](err)
	problems := lint.Refusals(refusals)
	if err == nil {
		problems = lint.Check(file)
	} else if problems == nil {
		return err
	}
	lines := lint.GitHub(problems)
	if format == "text" {
		lines = lint.Text(problems, written)
	}
	serious := lint.Count(problems, lint.Error)
	counts := text.Count(serious, "error") + ", " + text.Count(len(problems)-serious, "warning")
	if file != nil {
		counts = text.Count(len(file.Rules), "rule") + ", " + counts
	}
	switch err := a.printLines(append(lines, text.Printable(inputName(path))+": "+counts)...); {
	case err != nil:
		return err
	case serious > 0:
		return exitCode(2)
	case c.Bool("live"):
		return a.lintLive(c, file)
	}
	return nil
}

var liveColours = map[lint.Severity]colour{lint.Fine: green, lint.Warning: yellow, lint.Error: red}

func (a *app) lintLive(c *cli.Context, file *rules.File) error {
	results := lint.CheckLive(c.Context, file, a.progress)
	a.progress("")
	if !c.Bool("all") {
		results = lint.OneScreen(results)
	}
	paint := func(severity lint.Severity, label string) string { return a.paint(liveColours[severity], label) }
	if err := a.printLines(lint.LiveText(results, paint)...); err != nil {
		return err
	}
	if lint.Count(results, lint.Error) > 0 {
		return exitCode(1)
	}
	return nil
}
