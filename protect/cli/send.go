package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/urfave/cli/v2"

	"protect/protect/station"
	"protect/protect/text"
)

func (a *app) sendCommand() *cli.Command {
	return &cli.Command{
		Name: "send", Usage: "publish the files in a station's inbox", ArgsUsage: "[NAME]", Action: a.send,
		Flags: []cli.Flag{
			rulesFlag(),
			toggle("watch", "keep running, and send each file as it lands"),
			toggle("status", "say what is waiting and why, and try the broker"),
			&cli.StringFlag{Name: "resend", Usage: "send the files in sendback/ and expired/ that match `GLOB`"},
			toggle("dry-run", "say what would happen to each file, and change nothing"),
			toggle("json", "print the status as JSON"),
		},
	}
}

func checkSendFlags(c *cli.Context) error {
	other := c.IsSet("resend") || c.Bool("dry-run")
	switch _, badGlob := filepath.Match(c.String("resend"), ""); {
	case c.Bool("watch") && (other || c.Bool("status")), c.Bool("status") && other:
		return usage(errors.New("--watch and --status go neither with each other nor with --resend or --dry-run"))
	case c.Bool("json") && !c.Bool("status"):
		return usage(errors.New("--json goes with --status"))
	case c.IsSet("resend") && (badGlob != nil || c.String("resend") == ""):
		return usage(fmt.Errorf("--resend: %q is not a name or a pattern such as '*_20200410*'", c.String("resend")))
	}
	return arguments(c, 0, 1)
}

func (a *app) send(c *cli.Context) error {
	if err := checkSendFlags(c); err != nil {
		return err
	}
	jobs, err := stationJobs(c)
	if err != nil {
		return err
	}
	first := jobs[0].Name
	if jobs = slices.DeleteFunc(jobs, func(job station.Job) bool { return job.Inbox == "" }); len(jobs) == 0 {
		return usage(text.Hint(fmt.Errorf("send.%s has no inbox", first), "a table without one serves only protect receive"))
	}
	// With several senders it is enough that one has a file to send again.
	var unmatched atomic.Int64
	unlessOthersMatch := func(err error) error {
		if errors.Is(err, station.ErrNoMatch) && int(unmatched.Add(1)) < len(jobs) {
			return nil
		}
		return err
	}
	switch glob := c.String("resend"); {
	case c.Bool("status"):
		return a.sendStatus(c, jobs)
	case c.Bool("dry-run"):
		for _, job := range jobs {
			err = errors.Join(err, unlessOthersMatch(a.sendDryRun(job, glob)))
		}
		return err
	case glob != "":
		return a.runJobs(c, jobs, func(ctx context.Context, job station.Job) error { return unlessOthersMatch(job.Resend(ctx, glob)) })
	}
	return a.runJobs(c, jobs, func(ctx context.Context, job station.Job) error { return job.Send(ctx) })
}

func (a *app) sendDryRun(job station.Job, glob string) error {
	var rows [][]string
	err := job.DryRun(glob, func(action, file, reason string) { rows = append(rows, []string{job.Name + ":", action, file, reason}) })
	if rows == nil && err == nil {
		rows = [][]string{{job.Name + ": no files are waiting"}}
	}
	return errors.Join(err, a.printLines(text.Table(rows)...))
}
