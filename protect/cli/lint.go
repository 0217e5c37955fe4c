package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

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
			toggle("live", "also try the brokers, the state folder, and every server, path and script"),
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
		return a.preflight(c, file)
	}
	return nil
}

var liveLabels = map[lint.Severity]string{lint.Fine: "ok", lint.Warning: "warning", lint.Error: "FAILED"}

func (a *app) preflight(c *cli.Context, file *rules.File) (failed error) {
	trials := lint.CheckLive(c.Context, file, a.progress)
	a.progress("")
	rows, grades := [][]string{}, map[int]lint.Severity{}
	if !c.Bool("all") {
		trials = oneScreen(trials)
	}
	for _, t := range trials {
		if t.Severity == lint.Error {
			failed = exitCode(1)
		}
		grades[len(rows)] = t.Severity
		row := []string{liveLabels[t.Severity], t.Subject}
		if t.Hint != "" {
			t.Text += "\nhint: " + t.Hint
		}
		for line := range strings.SplitSeq(strings.Join(append([]string{t.Text}, t.Details...), "\n  "), "\n") {
			rows, row = append(rows, append(row, line)), []string{"", ""}
		}
	}
	lines := text.Table(rows)
	colours := map[lint.Severity]colour{lint.Fine: green, lint.Warning: yellow, lint.Error: red}
	for i, grade := range grades {
		lines[i] = a.paint(colours[grade], liveLabels[grade]) + lines[i][len(liveLabels[grade]):]
	}
	if err := a.printLines(lines...); err != nil {
		return err
	}
	return failed
}

// oneScreen shares about 30 lines among the trials.
func oneScreen(trials []lint.Problem) []lint.Problem {
	trials = alike(trials)
	most := min(8, 30/len(trials)-1)
	for i, t := range trials {
		switch {
		case len(t.Details) > 0 && most < 1:
			first, _, _ := strings.Cut(t.Details[0], "\n")
			trials[i].Text, trials[i].Details = t.Text+", such as "+first, nil
		case len(t.Details) > 0 && len(t.Details) > most+1:
			trials[i].Details = slices.Concat(t.Details[:most], []string{fmt.Sprintf("and %d more; --all lists them", len(t.Details)-most)})
		}
	}
	return trials
}

// alike folds failures that differ only in their subject, as when a key is refused on every server.
func alike(trials []lint.Problem) (folded []lint.Problem) {
	first := map[string]int{}
	for _, t := range trials {
		host, _, _ := strings.Cut(rules.Host(t.Subject), ":")
		cause := strings.ReplaceAll(strings.ToLower(t.Text), host, "")
		i, seen := first[cause]
		switch {
		case !seen || t.Severity != lint.Error || t.Details != nil:
			folded, first[cause] = append(folded, t), len(folded)
		case strings.Contains(folded[i].Text, "\nthe same for "):
			folded[i].Text += ", " + t.Subject
		default:
			folded[i].Text += "\nthe same for " + t.Subject
		}
	}
	return folded
}
