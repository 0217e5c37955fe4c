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
			"Exits 0 whatever it found, 1 if something failed, 2 for bad rules.",
		Flags:  []cli.Flag{rulesFlag(), toggle("dry-run", "show what a pass would do, and change nothing"), jsonFlag()},
		Action: a.run,
	}
}

func (a *app) run(c *cli.Context) error {
	if err := arguments(c, 0, 0); err != nil {
		return err
	}
	file, err := loadRules(c)
	if err != nil {
		return err
	}
	dry, do := c.Bool("dry-run"), pass.Run
	if dry {
		do = pass.DryRun
	}
	result, failure := do(c.Context, file)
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
	return errors.Join(failure, err)
}

func verdicts(result *pass.Result) map[journal.Kind]int {
	counts := map[journal.Kind]int{}
	for _, report := range result.Reports {
		counts[report.Verdict]++
	}
	return counts
}

func summary(result *pass.Result) string {
	parts, counts := []string{text.Count(len(result.Reports), "queue") + " watched"}, verdicts(result)
	for _, kind := range journal.Kinds() {
		if counts[kind] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[kind], kind))
		}
	}
	return "dry run, nothing changed: " + strings.Join(parts, ", ")
}
