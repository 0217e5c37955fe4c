package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"protect/protect/journal"
	"protect/protect/rules"
	"protect/protect/text"
	"protect/protect/tools/report"
)

// story is `report QUEUE`.
func (a *app) story(c *cli.Context, file *rules.File, since, now time.Time) error {
	id := rules.Place{Broker: c.String("broker"), Vhost: c.String("vhost")}.ID(c.Args().First())
	teller := report.NewTeller(id, since, file.Timezone)
	if err := a.readLog(file, teller.Add); err != nil {
		return err
	}
	story := teller.Story(now)
	if c.Bool("json") {
		return a.printJSON(story)
	}
	return a.printLines(storyLines(file, story)...)
}

func storyLines(file *rules.File, s report.Story) (lines []string) {
	since := s.Since.Format("2006-01-02 15:04 MST")
	if len(s.Totals) == 0 {
		lines = append(lines, text.Printable(fmt.Sprintf("The log has no incident of %s since %s.", s.Queue, since)))
	}
	for _, r := range s.Totals {
		name := subjectOf(file, journal.Event{Broker: r.Broker, Vhost: r.Vhost, Queue: r.Queue})
		lines = append(lines, text.Printable(fmt.Sprintf("%s: %s since %s, %d still open. %s",
			name, text.Count(r.Incidents, "incident"), since, r.Open, restartTotals(r))))
	}
	const indent = "          " // as wide as the time of day
	day := ""
	for _, e := range s.Events {
		local := e.Time.In(file.Timezone)
		if date := local.Format("Monday 2006-01-02"); date != day {
			day = date
			lines = append(lines, "", day)
		}
		lines = append(lines, local.Format(time.TimeOnly)+"  "+text.Printable(storyLine(file, s, e)))
		for _, line := range evidenceLines(e.Evidence) {
			lines = append(lines, indent+"  "+text.Printable(line))
		}
		lines = append(lines, outputLines(indent+"  ", e.Output)...)
	}
	return lines
}

func restartTotals(r *report.Row) string {
	if r.Restarts == 0 {
		return "No restart."
	}
	totals := fmt.Sprintf("%s: %d helped, %d did not, %d failed", text.Count(r.Restarts, "restart"), r.Helped, r.NotHelped, r.Failed)
	if rest := r.Restarts - r.Helped - r.NotHelped - r.Failed; rest > 0 {
		totals += fmt.Sprintf(", %d not judged", rest)
	}
	return totals + "."
}

// storyLine names the event's subject only where that is not simply the story's queue.
func storyLine(file *rules.File, s report.Story, e journal.Event) string {
	what := e.Title()
	switch {
	case e.Queue != s.Queue || len(s.Totals) > 1:
		what += " " + subjectOf(file, e)
	case e.Server != "":
		what += " on " + e.Server
	}
	if len(e.Shared) > 0 {
		what += " (one program for " + text.Count(1+len(e.Shared), "stalled queue") + ")"
	}
	return strings.TrimSuffix(what+": "+e.Reason, ": ")
}

func evidenceLines(e *journal.Evidence) []string {
	if e == nil {
		return nil
	}
	lines := []string{fmt.Sprintf("the queue had %d ready, %d held and %d redelivered", e.Ready, e.Held, e.Redelivered)}
	for _, h := range e.Consumers {
		line := "consumer " + cmp.Or(h.Address, "on an unknown address")
		if h.Held != nil {
			line += fmt.Sprintf(", %d held", *h.Held)
		}
		if h.Redelivered != nil {
			line += fmt.Sprintf(", %d redelivered", *h.Redelivered)
		}
		if h.Client != "" {
			line += ", client " + h.Client
		}
		if h.Label != "" {
			line += fmt.Sprintf(", named %q", h.Label)
		}
		if h.Connection != "" {
			line += ", connection " + h.Connection
		}
		lines = append(lines, line)
	}
	return lines
}
