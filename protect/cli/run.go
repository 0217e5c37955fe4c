package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"protect/protect/journal"
	"protect/protect/pass"
	"protect/protect/text"
)

func (a *app) runCommand() *cli.Command {
	return &cli.Command{
		Name: "run", Usage: "make one pass: read, judge, restart, alert, save",
		Description: "Meant for cron, every minute. Prints alerts and restarts only, so a quiet minute sends no mail.\n" +
			"Exits 0 whatever it found, 1 if something failed, 2 for bad rules.\n" +
			"If the rules do not load, it goes on with the last that did, and alerts.",
		Flags:  []cli.Flag{rulesFlag(), toggle("dry-run", "show what a pass would do, and change nothing"), jsonFlag()},
		Action: a.run,
	}
}

func (a *app) run(c *cli.Context) error {
	if err := arguments(c, 0, 0); err != nil {
		return err
	}
	inForce, err := findInForce(c)
	if err != nil {
		return err
	}
	file := inForce.File
	dry := c.Bool("dry-run")
	if inForce.Refused != nil || dry { // a file with no rule is an alert, which cron need not mail every minute
		sayWhichRules(c, inForce)
	}
	do := pass.Run
	if dry {
		do = pass.DryRun
	}
	result, failure := do(c.Context, inForce)
	switch {
	case result == nil:
	case c.Bool("json"):
		err = a.printJSON(struct {
			Time     time.Time            `json:"time"`
			DryRun   bool                 `json:"dry_run"`
			Queues   int                  `json:"queues"`
			Verdicts map[journal.Kind]int `json:"verdicts"`
			Events   []journal.Event      `json:"events"`
		}{result.Time, dry, len(result.Reports), verdicts(result), append([]journal.Event{}, result.Events...)})
	case dry:
		err = a.printLines(append(eventLines(file, result.Events), summary(result))...)
	default:
		err = a.printLines(eventLines(file, result.Alerts, journal.RestartFailed)...)
	}
	err = errors.Join(failure, err)
	if inForce.Refused == nil {
		return err
	}
	if err != nil {
		a.printError(err)
	}
	return exitCode(2)
}

func verdicts(result *pass.Result) map[journal.Kind]int {
	counts := map[journal.Kind]int{}
	for _, report := range result.Reports {
		counts[report.Verdict]++
	}
	return counts
}

func summary(result *pass.Result) string {
	parts := []string{text.Count(len(result.Reports), "queue") + " watched"}
	counts := verdicts(result)
	for _, kind := range journal.Kinds(journal.IsVerdict) {
		if counts[kind] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[kind], kind))
		}
	}
	return "dry run, nothing changed: " + strings.Join(parts, ", ")
}
