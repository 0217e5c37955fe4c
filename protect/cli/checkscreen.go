package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"protect/protect/decide"
	"protect/protect/journal"
	"protect/protect/reading"
	"protect/protect/rules"
	"protect/protect/rules/expr"
	"protect/protect/text"
	"protect/protect/tools/check"
)

// screen is rows of a label and a text. A label is shown on the first of its rows.
type screen [][]string

func (s *screen) add(label string, texts ...string) {
	for _, text := range texts {
		*s = append(*s, []string{label, text})
		label = ""
	}
}

func tintOf(verdict journal.Kind) colour {
	return []colour{green, yellow, red, yellow}[nagiosCode(verdict)]
}

// checkScreen puts the answer on the first line, then what happens next, then the evidence.
func (a *app) checkScreen(file *rules.File, c *check.Result, e explanation) []string {
	verdict := a.paint(tintOf(e.Verdict), strings.ToUpper(string(e.Verdict)))
	head := verdict + " " + a.paint(bold, text.Printable(e.Queue)) + ": " + text.Printable(e.Reason)
	var s screen
	for _, f := range e.Findings {
		if f.Verdict != e.Verdict || f.Reason != e.Reason {
			s.add("also", string(f.Verdict)+": "+f.Reason)
		}
	}
	s.add("run would", e.Action)
	if c.Pause != nil {
		s.add("paused", c.Pause.String()+" "+pauseText(file, *c.Pause))
	}
	s.add("restart", programLines(file, c.Watch)...)
	s.add("", "")
	if c.Messages != nil {
		s.add("depth", depthLines(c)...)
		s.add("consumers", consumerLines(c)...)
		s.add("cannot see", e.BlindSpots...)
	}
	if e.For != "" {
		s.add("stalls after", strings.TrimSuffix(e.For+" without progress: "+e.ForBecause, ": "))
	}
	for _, evaluation := range e.Expressions {
		s.add(evaluation.Key, evaluation.lines()...)
	}
	if !c.Silence.At.IsZero() && !slices.Contains(c.Raised, journal.Silent) {
		left := text.About(c.Silence.At.Sub(c.Time))
		s.add("silence", fmt.Sprintf("alerts in %s, at %s, if nothing arrives", left, clock(file, c.Silence.At)))
	}
	if c.Silence.Long != "" {
		s.add("rhythm", c.Silence.Long)
	}
	if c.Upstream.Name != "" && c.Unsafe == nil {
		s.add("upstream", fmt.Sprintf("%s, to be forwarded within %s", c.Upstream, text.Duration(c.ForwardWithin)))
	}
	if c.Messages != nil {
		s.add("", "")
	}
	s.add("broker", fmt.Sprintf("%s, vhost %s", strings.Join(file.Brokers[c.Broker].URLs, " or "), c.Vhost))
	s.add("rule", ruleLine(c, e.Rule))
	if c.Messages != nil {
		s.add("timed by", timingLines(file, c)...)
	}
	lines := []string{head, ""}
	for _, line := range text.Table(s) {
		lines = append(lines, strings.TrimRight("  "+line, " "))
	}
	return lines
}

func programLines(file *rules.File, w rules.Watch) []string {
	programs := file.Programs(w)
	if len(programs) == 0 || !w.Enabled {
		return nil
	}
	return []string{strings.Join(w.Servers, ", ") + ": " + programs[0].String()}
}

func depthLines(c *check.Result) []string {
	lines := []string{fmt.Sprintf("%s: %d ready, %d unacknowledged",
		text.Count(*c.Messages, "message"), c.Queue().Ready, c.Queue().Held)}
	if len(c.Depths) > 0 {
		depths := append(slices.Clone(c.Depths), *c.Messages)
		lines = append(lines, fmt.Sprintf("%s  last %s, peak %d", text.Sparkline(depths), text.Duration(c.Span), slices.Max(depths)))
	}
	return lines
}

func consumerLines(c *check.Result) []string {
	const most = 12
	consumers := slices.Clone(c.Queue().Consumers)
	slices.SortStableFunc(consumers, func(a, b reading.Consumer) int { return int(consumerOf(b).Held - consumerOf(a).Held) })
	var rows [][]string
	for _, consumer := range consumers[:min(most, len(consumers))] {
		where := decide.Where(consumer)
		if len(consumer.Servers) > 0 && where != consumer.Peer {
			where += " (" + consumer.Peer + ")"
		}
		rows = append(rows, []string{where, consumerState(consumer)})
	}
	lines := text.Table(rows)
	switch {
	case len(consumers) > most:
		return append(lines, fmt.Sprintf("and %d more; --json lists all", len(consumers)-most))
	case c.Queue().Subscribed < 0 || !c.Queue().ConsumersRead:
		return []string{"not shown by this broker"}
	case len(consumers) == 0:
		return []string{"none"}
	}
	for _, server := range c.Servers {
		mayBeThere := func(c reading.Consumer) bool { return len(c.Servers) == 0 || slices.Contains(c.Servers, server) }
		if !slices.ContainsFunc(consumers, mayBeThere) {
			rows = append(rows, []string{server, "no consumer"})
		}
	}
	return text.Table(rows)
}

func consumerState(c reading.Consumer) string {
	switch {
	case c.Standby:
		return "standing by"
	case c.Channel == nil && c.Uncounted:
		return "the broker does not count its work"
	case c.Channel == nil:
		return "channel not shown: it is new, or the broker user lacks the monitoring tag"
	}
	counts := fmt.Sprintf("holds %d, has acknowledged %d", c.Channel.Held, c.Channel.Acked)
	if c.AutoAck || c.Uncounted {
		counts = fmt.Sprintf("holds %d, has been given %d", c.Channel.Held, c.Channel.Delivered)
	}
	if c.Channel.Shared {
		counts = "shares a channel, which " + counts
	}
	if c.Client != "" {
		counts += " (" + c.Client + ")"
	}
	return counts
}

func (e evaluation) lines() []string {
	result := e.Error
	if result == "" {
		result = expr.Preview(e.Value)
	}
	lines := []string{strings.Join(strings.Fields(e.Source), " ") + "  →  " + result}
	var values []string
	for _, field := range slices.Sorted(maps.Keys(e.Read)) {
		values = append(values, strings.TrimPrefix(field, ".message_stats")+" = "+expr.Preview(e.Read[field]))
	}
	if len(values) > 0 {
		lines = append(lines, "with "+strings.Join(values, ", "))
	}
	if e.Note != "" {
		lines = append(lines, e.Note)
	}
	if e.Untimed {
		lines = append(lines, "cannot be timed without state: the broker keeps no samples of what it reads")
	}
	return lines
}

func ruleLine(c *check.Result, position string) string {
	switch {
	case c.Line == 0:
		return "none; judged by the defaults"
	case !c.Enabled:
		return position + ", which has enabled = false"
	case c.Match != "":
		position += ", match '" + text.Shorten(c.Match, 48) + "'"
	}
	if len(c.Use) > 0 {
		position += ", using " + strings.Join(c.Use, ", ")
	}
	if !c.Restart {
		position += ", restart = false"
	}
	limit := text.Duration(c.For)
	if c.AutoFor {
		limit = "auto"
	}
	return fmt.Sprintf("%s; for %s, cooldown %s", position, limit, text.Duration(c.Cooldown))
}

func timingLines(file *rules.File, c *check.Result) []string {
	lines := []string{"the broker's samples, which go back an hour at most"}
	switch {
	case c.FromState:
		return []string{"the state; the last pass ran " + text.About(c.Time.Sub(c.LastPass)) + " ago"}
	case len(c.Depths) == 0:
		lines = []string{"nothing: the broker keeps no samples"}
	}
	switch {
	case c.StateErr != nil:
		return append(lines, text.OneLine(c.StateErr))
	case file.State == "" || c.Line == 0 || !c.Enabled:
		return lines
	case c.LastPass.IsZero():
		return append(lines, "no pass has run yet, and run keeps clocks of its own")
	}
	return append(lines, "the last pass ran "+text.About(c.Time.Sub(c.LastPass))+" ago; is cron still running it?")
}
