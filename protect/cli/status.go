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
	"protect/protect/rules/lastgood"
	"protect/protect/text"
)

func (a *app) statusCommand() *cli.Command {
	return &cli.Command{
		Name: "status", Usage: "show what is wrong now, what is paused, and when the last pass ran",
		Description: "Reads only the state, not the broker.\n" +
			"Exits 0 whatever it found, and 1 if no pass has run in the last 10 minutes.",
		Flags:  []cli.Flag{rulesFlag(), jsonFlag()},
		Action: a.status,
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
	inForce, err := findInForce(c)
	if err != nil {
		return err
	}
	sayWhichRules(c, inForce)
	s, err := readStatus(inForce.File)
	if err != nil {
		return err
	}
	now := time.Now()
	if c.Bool("json") {
		err = a.printJSON(s)
	} else {
		err = a.printLines(s.lines(inForce, now)...)
	}
	if err == nil && s.stopped(now) {
		return exitCode(1)
	}
	return err
}

func readStatus(file *rules.File) (status, error) {
	state, err := pass.ReadState(file)
	if err == nil {
		err = state.CheckOwner(file) // another file's passes say nothing of these rules
	}
	if err != nil {
		return status{}, err
	}
	s := status{
		Findings: slices.Insert(state.Open(), 0, pass.Breakdown(file)...),
		Pauses:   state.Paused(time.Now()),
		Pending:  notify.Pending(&state.Outbox),
	}
	if !state.LastPass.IsZero() {
		s.LastPass = &state.LastPass
	}
	return s, nil
}

// stopped also holds for a last pass far in the future: a pass would have corrected it.
func (s status) stopped(now time.Time) bool {
	return s.LastPass == nil || now.Sub(*s.LastPass).Abs() > pass.StoppedAfter
}

func (s status) headline(inForce *lastgood.Rules, now time.Time) string {
	if s.LastPass == nil {
		return "no pass has run yet: there is none in " + inForce.State
	}
	age := now.Sub(*s.LastPass)
	head := fmt.Sprintf("last pass %s ago, at %s", text.About(age), clock(inForce.File, *s.LastPass))
	switch {
	case age.Abs() > pass.StoppedAfter/2:
		return head + "; is cron still running it?"
	case len(inForce.Places()) == 0:
		return head + "; the rules watch nothing"
	case len(s.Findings)+len(s.Pending) == 0 && inForce.Refused == nil:
		return head + "; nothing is wrong"
	}
	return head
}

func (s status) lines(inForce *lastgood.Rules, now time.Time) []string {
	file := inForce.File
	var rows [][]string
	for _, e := range s.Findings {
		age := "for " + text.About(now.Sub(e.Time))
		if e.Event == journal.RestartFailed {
			age = text.About(now.Sub(e.Time)) + " ago"
		}
		rows = append(rows, []string{string(e.Event), subjectOf(file, e), age, e.Reason})
	}
	for _, p := range s.Pauses {
		rows = append(rows, []string{"paused", p.String(), text.About(p.Until.Sub(now)) + " left", pauseText(file, p)})
	}
	for _, name := range slices.Sorted(maps.Keys(s.Pending)) {
		rows = append(rows, []string{"pending", "notify." + name, "", text.Count(s.Pending[name], "alert") + " not delivered yet"})
	}
	return append([]string{text.Printable(s.headline(inForce, now))}, text.Table(rows)...)
}

func pauseText(file *rules.File, p decide.Pause) string {
	return strings.TrimSuffix("until "+clock(file, p.Until)+": "+p.Reason, ": ")
}

func clock(file *rules.File, t time.Time) string {
	return t.In(file.Timezone).Format("2006-01-02 15:04:05 MST")
}
