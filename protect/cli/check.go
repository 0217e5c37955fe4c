package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"protect/protect/decide"
	"protect/protect/journal"
	"protect/protect/reading"
	"protect/protect/rules"
	"protect/protect/text"
	"protect/protect/tools/check"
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
	Queue       string        `json:"queue"`
	Broker      string        `json:"broker"`
	Vhost       string        `json:"vhost"`
	Verdict     journal.Kind  `json:"verdict"`
	Reason      string        `json:"reason"`
	Messages    *int64        `json:"messages"`
	Findings    []finding     `json:"findings"`
	Rule        string        `json:"rule,omitempty"`
	Expressions []evaluation  `json:"expressions"`
	Consumers   []consumer    `json:"consumers"`
	For         string        `json:"for,omitempty"`
	ForBecause  string        `json:"for_because,omitempty"`
	BlindSpots  []string      `json:"cannot_see,omitempty"`
	Depths      []int64       `json:"recent_depths,omitempty"`
	SilentAt    time.Time     `json:"silent_at,omitzero"`
	Pause       *decide.Pause `json:"pause,omitempty"`
	Action      string        `json:"run_would"`
	TimedBy     string        `json:"timed_by"`
}

type finding struct {
	Verdict journal.Kind `json:"verdict"`
	Name    string       `json:"name,omitempty"`
	Reason  string       `json:"reason"`
}

type consumer struct {
	Channel string   `json:"channel"`
	Peer    string   `json:"peer"`
	Servers []string `json:"servers"`
	Client  string   `json:"client,omitempty"`
	Standby bool     `json:"standby"`
	AutoAck bool     `json:"auto_ack"`
	Visible bool     `json:"visible"` // else the rest is not known
	Alone   bool     `json:"alone"`
	Held    int64    `json:"held"`
	Acks    int64    `json:"acks"`
}

func consumerOf(c reading.Consumer) consumer {
	shown := consumer{
		Channel: c.ChannelName, Peer: c.Peer, Servers: c.Servers, Client: c.Client, Standby: c.Standby, AutoAck: c.AutoAck,
	}
	if c.Channel != nil {
		shown.Visible = true
		shown.Alone = !c.Channel.Shared
		shown.Held = c.Channel.Held
		shown.Acks = c.Channel.Acked
	}
	return shown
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
	checked := check.Queue(c.Context, file, w)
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

func explain(file *rules.File, c *check.Result) explanation {
	e := explanation{
		Queue: c.ID.Name, Broker: c.ID.Broker, Vhost: c.ID.Vhost, Verdict: c.Verdict, Reason: c.Reason, Messages: c.Messages,
		Findings: []finding{}, Expressions: []evaluation{}, Consumers: []consumer{},
		Depths: c.Depths, SilentAt: c.Silence.At, Pause: c.Pause, Action: action(c), TimedBy: "samples",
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
	for _, subscriber := range c.Queue().Consumers {
		e.Consumers = append(e.Consumers, consumerOf(subscriber))
	}
	for _, value := range c.Values {
		e.Expressions = append(e.Expressions, evaluationOf(value, c))
	}
	if c.Messages != nil && c.CanStall() {
		limit := c.Limit()
		e.For = text.About(limit.Duration)
		e.ForBecause = limit.Why
		e.BlindSpots = c.BlindSpots()
	}
	return e
}

func evaluationOf(v decide.Value, c *check.Result) evaluation {
	e := evaluation{Key: v.Key, Source: v.Source, Read: map[string]any{}, Note: v.Note}
	e.Untimed = !c.FromState && !decide.Timeable(v.Expr)
	for _, field := range v.Fields {
		e.Read[field.String()], _ = field.In(c.Queue().JSON)
	}
	switch {
	case v.Err != nil:
		e.Error = strings.TrimPrefix(v.Err.Error(), v.Key+" ")
	case v.Number:
		e.Value = v.Amount
	default:
		e.Value = v.Truth
	}
	return e
}

// action says what run would do now.
func action(c *check.Result) string {
	switch {
	case !check.IsWatched(c.Watch):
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
