package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"protect/protect/decide"
	"protect/protect/journal"
	"protect/protect/notify"
	"protect/protect/pass"
	"protect/protect/rules"
	"protect/protect/text"
)

func (a *app) statusCommand() *cli.Command {
	return &cli.Command{
		Name: "status", Usage: "show what is wrong now, what is paused, and when the last pass ran",
		Description: "Reads only the state, not the broker.",
		Flags:       []cli.Flag{rulesFlag(), jsonFlag()},
		Action:      a.status,
	}
}

type status struct {
	LastPass *time.Time      `json:"last_pass"`
	Findings []journal.Event `json:"findings"`
	Pauses   []decide.Pause  `json:"pauses"`
	Pending  map[string]int  `json:"pending"`
}

func (a *app) status(c *cli.Context) error {
	if err := arguments(c, 0, 0); err != nil {
		return err
	}
	file, err := loadRules(c)
	if err != nil {
		return err
	}
	state, err := pass.ReadState(file)
	if err != nil {
		return err
	}
	now := time.Now()
	s := status{Findings: state.Open(), Pauses: state.Paused(now), Pending: notify.Pending(&state.Outbox)}
	if !state.LastPass.IsZero() {
		s.LastPass = &state.LastPass
	}
	if c.Bool("json") {
		return a.printJSON(s)
	}
	return a.printLines(s.lines(file, now)...)
}

func (s status) lines(file *rules.File, now time.Time) []string {
	head := "no pass has run yet: there is none in " + file.State
	if s.LastPass != nil {
		age := now.Sub(*s.LastPass)
		switch head = fmt.Sprintf("last pass %s ago, at %s", text.About(age), clock(file, *s.LastPass)); {
		case age > 5*time.Minute:
			head += "; is cron still running it?"
		case len(s.Findings) == 0:
			head += "; nothing is wrong"
		}
	}
	var rows [][]string
	for _, e := range s.Findings {
		rows = append(rows, []string{string(e.Event), subjectOf(file, e), "for " + text.About(now.Sub(e.Time)), e.Reason})
	}
	for _, p := range s.Pauses {
		rows = append(rows, []string{"paused", p.String(), text.About(p.Until.Sub(now)) + " left", pauseText(file, p)})
	}
	for _, name := range slices.Sorted(maps.Keys(s.Pending)) {
		rows = append(rows, []string{"pending", "notify." + name, "", text.Count(s.Pending[name], "alert") + " not delivered yet"})
	}
	return append([]string{text.Printable(head)}, text.Table(rows)...)
}

func pauseText(file *rules.File, p decide.Pause) string {
	return strings.TrimSuffix("until "+clock(file, p.Until)+": "+p.Reason, ": ")
}

func clock(file *rules.File, t time.Time) string {
	return t.In(file.Timezone).Format("2006-01-02 15:04:05 MST")
}
