package cli

import (
	"context"
	"errors"

	"github.com/urfave/cli/v2"

	"protect/protect/station"
)

func (a *app) receiveCommand() *cli.Command {
	return &cli.Command{
		Name: "receive", Usage: "write the files in a queue into a folder", ArgsUsage: "NAME --queue QUEUE --into DIR", Action: a.receive,
		Flags: []cli.Flag{
			rulesFlag(),
			&cli.StringFlag{Name: "queue", Usage: "the `QUEUE` to empty"},
			&cli.StringFlag{Name: "into", Usage: "the folder `DIR` for the files"},
			toggle("watch", "keep running, and write each file as it comes"),
		},
	}
}

func (a *app) receive(c *cli.Context) error {
	if err := arguments(c, 1, 1); err != nil {
		return err
	}
	queue, dir := c.String("queue"), c.String("into")
	if queue == "" || dir == "" {
		return usage(errors.New("receive needs both --queue and --into"))
	}
	jobs, err := stationJobs(c)
	if err != nil {
		return err
	}
	return a.runJobs(c, jobs, func(ctx context.Context, job station.Job) error { return job.Receive(ctx, queue, dir) })
}
