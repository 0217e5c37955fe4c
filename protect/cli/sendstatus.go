package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"protect/protect/station"
	"protect/protect/text"
)

// waitingRows is as many waiting files as fit a screen below the counts.
const waitingRows = 15

func (a *app) sendStatus(c *cli.Context, jobs []station.Job) (errs error) {
	var all []station.Status
	var lines []string
	for _, job := range jobs {
		status, err := job.Status(c.Context)
		if err != nil {
			errs = errors.Join(errs, fmt.Errorf("%s: %w", job.Name, err))
		}
		all = append(all, status)
		lines = append(lines, text.Table(senderRows(job, status))...)
		lines = append(lines, waitingLines(status.Files)...)
	}
	if c.Bool("json") {
		return errors.Join(errs, a.printJSON(all))
	}
	return errors.Join(errs, a.printLines(lines...))
}

func senderRows(job station.Job, status station.Status) [][]string {
	lastSent := "none is known"
	if last := status.LastSent; last.File != "" {
		at := last.Time.In(job.Zone).Format(time.DateTime)
		lastSent = fmt.Sprintf("%s at %s, %s ago", last.File, at, text.About(time.Since(last.Time)))
	}
	rows := [][]string{
		{job.Name + ":"},
		{"  waiting", fmt.Sprintf("%d in the inbox, %d in sending/", status.Waiting, status.Sending)},
		{"  sent", fmt.Sprintf("%d in sendback/", status.Sent)},
		{"  last sent", lastSent},
		{"  not sent", fmt.Sprintf("%d in error/, %d in expired/, %d in duplicate/",
			status.Rejected, status.Expired, status.Duplicate)},
		{"  broker", job.URL + map[bool]string{true: " works", false: " does not work"}[status.Connected]},
		{"  watcher", map[bool]string{true: "running", false: "not running"}[status.Watcher]},
	}
	if len(status.Subfolders) > 0 {
		names := text.Shorten(strings.Join(status.Subfolders, " "), 200)
		rows = append(rows, []string{"  subfolders", names + " (their files are not sent; move them up into the inbox)"})
	}
	return rows
}

func waitingLines(files []station.WaitingFile) []string {
	if len(files) == 0 {
		return nil
	}
	rows := [][]string{nil, {"  WAITING", "SINCE", "WHY"}}
	for _, f := range files[:min(len(files), waitingRows)] {
		rows = append(rows, []string{"  " + f.File, f.Since.Format(time.DateTime), f.Reason})
	}
	if len(files) > waitingRows {
		rows = append(rows, []string{fmt.Sprintf("  and %d more; --json gives all", len(files)-waitingRows)})
	}
	return text.Table(rows)
}
