package cli

import (
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"protect/protect/decide"
	"protect/protect/journal"
	"protect/protect/pass"
	"protect/protect/rules"
)

func (a *app) checkCommand() *cli.Command {
	return &cli.Command{
		Name: "check", Usage: "explain one queue now", ArgsUsage: "QUEUE",
		Description: "Changes nothing. Works without cron having run, and with --url without a rules file.\n" +
			"Exits as a Nagios plugin: 0 ok, 1 backlog or lagging, 2 any other finding, 3 unknown or an error.",
		Flags:  brokerFlags(jsonFlag()),
		Action: a.check,
	}
}

// explanation is all that check says, as text or as JSON.
type explanation struct {
	Queue       string            `json:"queue"`
	Broker      string            `json:"broker"`
	Vhost       string            `json:"vhost"`
	Verdict     journal.Kind      `json:"verdict"`
	Reason      string            `json:"reason"`
	Messages    *int64            `json:"messages"`
	Findings    []finding         `json:"findings"`
	Rule        string            `json:"rule,omitempty"`
	Expressions []evaluation      `json:"expressions"`
	Consumers   []decide.Consumer `json:"consumers"`
	Depths      []int64           `json:"recent_depths,omitempty"`
	SilentAt    time.Time         `json:"silent_at,omitzero"`
	Pause       *decide.Pause     `json:"pause,omitempty"`
	Action      string            `json:"run_would"`
	TimedBy     string            `json:"timed_by"`
}

type finding struct {
	Verdict journal.Kind `json:"verdict"`
	Name    string       `json:"name,omitempty"`
	Reason  string       `json:"reason"`
}

type evaluation struct {
	Key     string         `json:"key"`
	Source  string         `json:"source"`
	Value   any            `json:"value"`
	Error   string         `json:"error,omitempty"`
	Read    map[string]any `json:"read"`
	Note    string         `json:"note,omitempty"`
	Untimed bool           `json:"untimed,omitempty"` // how long it has been so is not known
}

func (a *app) check(c *cli.Context) error {
	if err := arguments(c, 1, 1); err != nil {
		return err
	}
	file, w, err := openQueue(c)
	if err != nil {
		return err
	}
	checked := pass.Check(c.Context, file, w)
	e := explain(file, checked)
	if c.Bool("json") {
		err = a.printJSON(e)
	} else {
		err = a.printLines(a.checkScreen(file, checked, e)...)
	}
	if code := nagiosCode(e.Verdict); err == nil && code != 0 {
		return exitCode(code)
	}
	return err
}

func nagiosCode(verdict journal.Kind) int {
	switch {
	case verdict == journal.OK:
		return 0
	case verdict.Has(journal.IsMild):
		return 1
	case verdict == journal.Unknown:
		return 3
	}
	return 2
}

func explain(file *rules.File, c *pass.Checked) explanation {
	e := explanation{
		Queue: c.ID.Name, Broker: c.ID.Broker, Vhost: c.ID.Vhost, Verdict: c.Verdict, Reason: c.Reason, Messages: c.Messages,
		Findings: []finding{}, Expressions: []evaluation{}, Consumers: append([]decide.Consumer{}, c.Queue.Consumers...),
		Depths: c.Depths, SilentAt: c.SilentAt, Pause: c.Pause, Action: action(c), TimedBy: "samples",
	}
	if c.FromState {
		e.TimedBy = "state"
	}
	if c.Line > 0 {
		e.Rule = fmt.Sprintf("%s:%d", file.Name, c.Line)
	}
	for _, f := range c.Findings {
		e.Findings = append(e.Findings, finding{f.Kind, f.Name, f.Reason})
	}
	if c.Messages != nil {
		for _, expression := range c.Expressions() {
			e.Expressions = append(e.Expressions, evaluate(expression, c))
		}
	}
	return e
}

func evaluate(e rules.Expression, c *pass.Checked) evaluation {
	result := evaluation{Key: e.Key, Source: e.Source, Read: map[string]any{}, Untimed: !c.FromState && !decide.Timeable(e.Expr)}
	for _, field := range e.Fields {
		result.Read[field.String()], _ = field.In(c.Queue.JSON)
	}
	var err error
	if e.Number {
		result.Value, err = decide.Number(e.Expr, c.Queue, c.Time)
	} else {
		result.Value, err = e.Bool(c.Queue.JSON, c.Time)
	}
	if e.Key == "when" && c.DefaultWhen() && c.Queue.IsStream() {
		result.Value, result.Note = false, "the default is false for a stream, whose depth is its history"
	}
	if err != nil {
		result.Value, result.Error = nil, err.Error()
	}
	return result
}

// action says what run would do now.
func action(c *pass.Checked) string {
	switch {
	case c.Line == 0 || !c.Enabled:
		return "nothing: no rule watches this queue"
	case c.Pause != nil:
		return "nothing: the queue is paused"
	case c.Action != "":
		return c.Action
	case c.Verdict == journal.OK || c.Verdict == journal.Backlog:
		return "nothing"
	case c.Verdict == journal.Unknown:
		return "restart nothing, and alert if this lasts"
	}
	return "alert, and restart nothing"
}
