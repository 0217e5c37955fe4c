package decide

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"protect/protect/journal"
	"protect/protect/rules"
	"protect/protect/text"
)

// A queue that a match covered is missed for this long.
const missedFor = 24 * time.Hour

var errNotRead = errors.New("it was not asked")

// judge is the judging of one queue in one pass.
type judge struct {
	*Report
	round    *round
	m        *queueMemory
	snapshot *Snapshot
	queue    Queue
	exists   bool
	depth    int64

	unsure   []Finding // could not be judged, so they neither start nor end
	blind    bool      // nothing could be judged
	culprits []string  // the servers to restart
}

func (r *round) judgeQueue(w rules.Watch, m *queueMemory) *judge {
	if m == nil {
		m = &queueMemory{}
	}
	j := &judge{Report: &Report{Watch: w, Pause: r.memory.pauseOf(w.ID)}, round: r, m: m, snapshot: r.snapshot(w.ID.Place)}
	j.queue, j.exists = j.snapshot.Queues[w.ID.Name]
	if j.Pause != nil || r.steppedBack || r.justResumed(w) {
		m.stopClocks()
	}

	switch err := j.queue.unreadable(); {
	case j.snapshot.Err != nil:
		j.loseSight()
	case !j.exists:
		j.judgeMissing()
	case w.Unsafe != nil:
		j.loseSight()
		j.unknown(fatal{w.Unsafe})
	case err != nil:
		j.loseSight()
		j.unknown(err)
	default:
		j.depth = j.queue.Count("messages")
		j.Messages = &j.depth
		m.Lasting = w.Match != "" && j.queue.JSON["durable"] == true && j.queue.JSON["auto_delete"] != true && j.queue.JSON["exclusive"] != true
		j.judgeWork()
		j.judgeFlow()
		j.judgeAlerts()
	}
	j.conclude()
	return j
}

func (q Queue) unreadable() error {
	state, _ := q.JSON["state"].(string)
	switch {
	case q.Err != nil:
		return q.Err
	case slices.Contains([]string{"down", "crashed", "stopped", "minority"}, state):
		return fmt.Errorf("the queue's state is %q", state)
	case !q.HasDepth():
		return errors.New("the broker has no statistics for the queue, as just after a start")
	}
	return nil
}

func (j *judge) loseSight() {
	j.blind = true
	j.m.stopClocks()
	j.m.Alerts = nil
	j.m.Flow.loseSight(j.round.before)
}

func (j *judge) judgeMissing() {
	was := j.m.finding(journal.Missing, "")
	lasting := j.m.Lasting && (was == nil || j.round.now.since(was.Since) < missedFor)
	*j.m = queueMemory{Open: j.m.Open, Lasting: lasting}
	switch {
	case j.Match == "":
		j.find(journal.Missing, "the queue does not exist")
	case lasting:
		j.find(journal.Missing, "the queue was there and is gone")
	}
}

func (j *judge) find(kind journal.Kind, format string, args ...any) {
	reason := fmt.Sprintf(format, args...)
	if j.snapshot.Alarm != "" && kind != journal.Missing {
		reason += "; likely cause: " + j.snapshot.Alarm
	}
	j.Findings = append(j.Findings, Finding{Kind: kind, Reason: reason})
}

// fatal is a cause of unknown that waiting cannot cure.
type fatal struct{ error }

// unknown records that the kinds cannot be judged, and why.
func (j *judge) unknown(err error, kinds ...journal.Kind) {
	for _, kind := range kinds {
		j.unsure = append(j.unsure, Finding{Kind: kind})
	}
	f := Finding{Kind: journal.Unknown, Reason: oneLine(err)}
	f.Quiet = !errors.As(err, new(fatal)) && !j.round.lasted(j.m.Open, j.For)
	if i := slices.IndexFunc(j.Findings, f.same); i >= 0 {
		j.Findings[i].Reason += "; " + f.Reason
		j.Findings[i].Quiet = j.Findings[i].Quiet && f.Quiet
		return
	}
	j.Findings = append(j.Findings, f)
}

func (j *judge) judgeAlerts() {
	before := j.m.Alerts
	j.m.Alerts = nil
	if len(j.Alerts) == 0 {
		return
	}
	for _, e := range j.Expressions() {
		name, isAlert := strings.CutPrefix(e.Key, "alerts.")
		if !isAlert {
			continue
		}
		holds, err := j.truth(e)
		if err != nil {
			j.unknown(err)
			j.unsure = append(j.unsure, Finding{Kind: journal.Alert, Name: name})
		}
		if !holds {
			continue
		}
		if j.m.Alerts == nil {
			j.m.Alerts = map[string]Stamp{}
		}
		j.m.Alerts[name] = cmp.Or(before[name], j.round.now)
		if held := j.round.now.since(j.m.Alerts[name]); met(held, j.For) || j.m.finding(journal.Alert, name) != nil {
			reason := fmt.Sprintf("%s: %s has held for %s%s", name, e.Canonical, text.About(held), valuesRead(e.Expr, j.queue))
			j.Findings = append(j.Findings, Finding{Kind: journal.Alert, Name: name, Reason: reason})
		}
	}
}

// conclude settles the findings, and keeps the memory if there is anything in it.
func (j *judge) conclude() {
	r, m := j.round, j.m
	slices.SortStableFunc(j.Findings, worstFirst)
	if slices.ContainsFunc(j.Findings, func(f Finding) bool { return f.Kind == journal.Stalled || f.Kind == journal.Lagging }) {
		// A backlog that got worse did not end.
		j.Findings = slices.DeleteFunc(j.Findings, Finding{Kind: journal.Backlog}.same)
		m.Open = slices.DeleteFunc(m.Open, Finding{Kind: journal.Backlog}.same)
	}
	m.Open = r.settle(j.subject(), m.Open, j.Findings, j.ending)
	for _, f := range m.Open {
		if f.isAlert() && !slices.Contains(j.Raised, f.Kind) {
			j.Raised = append(j.Raised, f.Kind)
		}
	}
	j.Verdict, j.Reason = j.verdict()
	if !m.isEmpty() {
		r.memory.keep(j.ID, m)
	}
	if j.exists || j.Verdict != journal.OK {
		r.Reports = append(r.Reports, j.Report)
	}
}

func (j *judge) subject() subject { return subject{j.ID, j.Messages, j.Notify, j.Pause != nil} }

func (j *judge) verdict() (journal.Kind, string) {
	for _, f := range j.Findings {
		if f.Kind != journal.NotHelping {
			return f.Kind, f.Reason
		}
	}
	switch {
	case j.snapshot.Err != nil:
		return journal.Unknown, "cannot read the broker: " + oneLine(j.snapshot.Err)
	case j.queue.IsStream():
		return journal.OK, "a stream with " + text.Count(j.depth, "message") + " of history"
	case j.depth == 0:
		return journal.OK, "the queue is empty"
	}
	return journal.OK, text.Count(j.depth, "message") + ", not a backlog"
}

// ending says why a finding that was not found again is over; "" if that is not known.
func (j *judge) ending(f Finding) string {
	switch {
	case j.snapshot.Err != nil:
		return ""
	case f.Kind == journal.Missing && j.exists:
		return "the queue exists"
	case j.blind || slices.ContainsFunc(j.unsure, f.same):
		return ""
	case !j.exists && f.Kind == journal.Missing:
		return journal.GoneForGood
	case !j.exists:
		return journal.Gone
	}
	switch f.Kind {
	case journal.Unknown:
		return "the queue can be judged again"
	case journal.Alert:
		return f.Name + " no longer holds"
	case journal.Silent, journal.Unforwarded:
		if j.m.Flow.Arrived != j.round.now {
			return journal.RuleChanged
		}
		return "messages are arriving"
	}
	if j.depth == 0 {
		return "the queue is empty"
	}
	if j.m.Progress > 0 && j.m.Moved == j.round.now {
		return "the consumer is working, " + text.Count(j.depth, "message") + " left"
	}
	return text.Count(j.depth, "message") + " left"
}
