package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"protect/protect/decide"
	"protect/protect/journal"
	"protect/protect/rules"
	"protect/protect/text"
	"protect/protect/tools/check"
	"protect/protect/tools/list"
)

func (a *app) listCommand() *cli.Command {
	return &cli.Command{
		Name: "list", Usage: "show every queue with its verdict, worst first", ArgsUsage: "[GLOB]",
		Description: "Changes nothing. Works without cron having run, and with --url without a rules file.\n" +
			"In GLOB, * and ? are wildcards; quote it. Exits 0 whatever the verdicts are, and 1 if a broker cannot be read.",
		Flags:  brokerFlags(jsonFlag()),
		Action: a.list,
	}
}

// listing is all that list says, as text or as JSON.
type listing struct {
	Time     time.Time            `json:"time"`
	Verdicts map[journal.Kind]int `json:"verdicts"`
	Queues   []listed             `json:"queues"`
}

type listed struct {
	Queue       string       `json:"queue"`
	Broker      string       `json:"broker"`
	Vhost       string       `json:"vhost"`
	Verdict     journal.Kind `json:"verdict"`
	Reason      string       `json:"reason"`
	Messages    *int64       `json:"messages"`
	Consumers   *int64       `json:"consumers"`
	For         string       `json:"for,omitempty"`
	ForBecause  string       `json:"for_because,omitempty"`
	SilentAfter string       `json:"silent_after,omitempty"`
	SilentAt    time.Time    `json:"silent_at,omitzero"`
	Rule        string       `json:"rule,omitempty"`
	Match       string       `json:"match,omitempty"`
	Watched     bool         `json:"watched"`
	Paused      bool         `json:"paused"`
	TimedBy     list.Timing  `json:"timed_by"`

	line int
}

func (a *app) list(c *cli.Context) error {
	if err := arguments(c, 0, 1); err != nil {
		return err
	}
	file, choice, err := openList(c)
	if err != nil {
		return err
	}
	overview := list.Queues(c.Context, file, choice)
	failure := errors.Join(overview.Failures...)
	if failure != nil && len(overview.Rows) == 0 {
		return failure
	}
	l := listing{Time: overview.Time.Truncate(time.Second), Verdicts: map[journal.Kind]int{}, Queues: []listed{}}
	for _, row := range overview.Rows {
		l.Verdicts[row.Verdict]++
		l.Queues = append(l.Queues, listedOf(file, row))
	}
	notes := listNotes(file, overview)
	if c.Bool("json") {
		err = a.printJSON(l)
	} else {
		err = a.printLines(a.listTable(l.Queues)...)
		notes = append([]string{l.summary(choice.Glob)}, notes...)
	}
	for _, note := range notes { // not on standard output, where each line is a queue
		fmt.Fprintln(a.stderr, text.Printable(note))
	}
	return cmp.Or(err, failure)
}

func openList(c *cli.Context) (*rules.File, decide.Target, error) {
	choice := decide.Target{Glob: cmp.Or(c.Args().First(), "*"), Broker: c.String("broker"), Vhost: c.String("vhost")}
	file, err := loadForQueue(c)
	if err != nil {
		return nil, choice, err
	}
	if err := checkBroker(file, choice.Broker); err != nil {
		return nil, choice, err
	}
	if usesOwnLogin(c, file) {
		return file, choice, nil
	}
	broker, isClear := onlyBroker(c, file)
	if !isClear {
		return nil, choice, usage(text.Hint(errors.New("--user is for one broker, and the rules have several"), "add --broker"))
	}
	choice.Broker = broker
	return file, choice, useBrokerFlags(c, file, broker)
}

func listedOf(file *rules.File, row *list.Row) listed {
	q := listed{
		Queue: row.ID.Name, Broker: row.ID.Broker, Vhost: row.ID.Vhost, Verdict: row.Verdict, Reason: row.Reason,
		Messages: row.Messages, SilentAfter: row.Silence.Short, SilentAt: row.Silence.At,
		Watched: check.IsWatched(row.Watch), Paused: row.Pause != nil, TimedBy: row.TimedBy, line: row.Line,
	}
	if row.Line > 0 {
		q.Rule = fmt.Sprintf("%s:%d", file.Name, row.Line)
		q.Match = row.Match
	}
	if row.Messages == nil {
		return q
	}
	if subscribed := row.Queue().Subscribed; subscribed >= 0 {
		q.Consumers = &subscribed
	}
	if limit := row.Limit(); row.CanStall() {
		q.For = text.About(limit.Duration)
		q.ForBecause = limit.Why
	}
	return q
}

// listTable names the broker and the vhost only where the queues differ in them.
func (a *app) listTable(queues []listed) []string {
	if len(queues) == 0 {
		return nil
	}
	varies := func(of func(listed) string) bool {
		return slices.ContainsFunc(queues, func(q listed) bool { return of(q) != of(queues[0]) })
	}
	type column struct {
		title string
		cell  func(listed) string
	}
	columns := slices.DeleteFunc([]column{
		{"VERDICT", func(q listed) string { return string(q.Verdict) }},
		{"BROKER", func(q listed) string { return q.Broker }},
		{"VHOST", func(q listed) string { return q.Vhost }},
		{"QUEUE", func(q listed) string { return q.Queue }},
		{"MESSAGES", func(q listed) string { return numberCell("MESSAGES", q.Messages) }},
		{"CONSUMERS", func(q listed) string { return numberCell("CONSUMERS", q.Consumers) }},
		{"STALLS AFTER", listed.limitCell},
		{"SILENT AFTER", func(q listed) string { return cmp.Or(q.SilentAfter, "-") }},
		{"RULE", listed.ruleCell},
	}, func(c column) bool { return (c.title == "BROKER" || c.title == "VHOST") && !varies(c.cell) })
	rows := make([][]string, 1+len(queues))
	for _, c := range columns {
		rows[0] = append(rows[0], c.title)
		for i, q := range queues {
			rows[1+i] = append(rows[1+i], c.cell(q))
		}
	}
	lines := text.Table(rows)
	if isTerminal(a.stdout) {
		for i, q := range queues {
			lines[1+i] = a.paint(tintOf(q.Verdict), string(q.Verdict)) + lines[1+i][len(q.Verdict):]
		}
	}
	return lines
}

// numberCell stands at the right of its title.
func numberCell(title string, n *int64) string {
	if n == nil {
		return fmt.Sprintf("%*s", len(title), "-")
	}
	return fmt.Sprintf("%*d", len(title), *n)
}

func (q listed) limitCell() string {
	if q.ForBecause != "" {
		return q.For + " (auto)"
	}
	return cmp.Or(q.For, "-")
}

func (q listed) ruleCell() string {
	cell := strings.TrimSpace(fmt.Sprintf("line %d %s", q.line, text.Shorten(q.Match, 32)))
	switch {
	case q.line == 0:
		cell = "none"
	case !q.Watched:
		cell += " (disabled)"
	}
	if q.Paused {
		cell += " (paused)"
	}
	return cell
}

func (l listing) summary(glob string) string {
	if len(l.Queues) == 0 && glob != "*" {
		return fmt.Sprintf("no queue is named %s; * stands for any text", glob)
	}
	var counts []string
	for _, verdict := range journal.Kinds(journal.IsVerdict) {
		if n := l.Verdicts[verdict]; n > 0 {
			counts = append(counts, fmt.Sprint(n, " ", verdict))
		}
	}
	summary := strings.TrimSuffix(text.Count(len(l.Queues), "queue")+": "+strings.Join(counts, ", "), ": ")
	if l.Verdicts[journal.OK] < len(l.Queues) {
		summary += "; protect check QUEUE says why"
	}
	return summary
}

// listNotes says what the table may be wrong about, or lacks.
func listNotes(file *rules.File, o *list.Overview) (notes []string) {
	untimed, stale := 0, false
	for _, row := range o.Rows {
		if row.MayBeStalled() {
			untimed++
		}
		stale = stale || check.IsWatched(row.Watch) && row.TimedBy != list.ByState
	}
	switch {
	case o.StateErr != nil:
		notes = append(notes, "warning: "+text.OneLine(o.StateErr))
	case stale && !o.LastPass.IsZero():
		notes = append(notes, "warning: the last pass ran "+text.About(o.Time.Sub(o.LastPass))+" ago; is cron still running it?")
	}
	if untimed > 0 {
		notes = append(notes, fmt.Sprintf("warning: %s could not be timed, and may be stalled: the broker keeps no samples, "+
			"or time ran out; list fewer queues, or let run keep clocks", text.Count(untimed, "backlog")))
	}
	for _, place := range o.Closed {
		notes = append(notes, fmt.Sprintf("warning: vhost %s is left out: user %q has no permission on it",
			place.Vhost, file.Brokers[place.Broker].Login.User))
	}
	return notes
}
