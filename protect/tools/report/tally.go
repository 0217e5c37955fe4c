package report

import (
	"maps"
	"slices"
	"time"

	"protect/protect/journal"
)

// briefUnknown is how long `unknown` may last without being an incident: every new queue
// is unknown until it has statistics.
const briefUnknown = 2 * time.Minute

// Tally takes the log's events in order. It keeps what is open and one number per recovery.
type Tally struct {
	since   time.Time
	zone    *time.Location
	total   *Row
	queues  map[queueID]*queue
	servers map[string]*Row
}

type queueID struct{ broker, vhost, name string }

type queue struct {
	row   *Row
	open  []*incident
	round *round // the latest
	trial *round // the latest that touched the program, until it is judged
}

type incident struct {
	kind  journal.Kind
	name  string
	start time.Time
	rows  []*Row // that count it
}

// round is the restarts for one queue in one pass.
type round struct {
	time        time.Time
	ran, failed []*Row // rows with a restart that ran; rows whose restarts all failed

	judged     bool          // false for a restart by hand of a queue that was not stalled
	healthyFor time.Duration // how long the queue must stay healthy for the round to have helped
	recovered  time.Time     // zero while the stall lasts
}

// New counts what began at or after since. Hours are those of zone.
func New(since time.Time, zone *time.Location) *Tally {
	return &Tally{since, zone, newRow(), map[queueID]*queue{}, map[string]*Row{}}
}

// Add takes the next event.
func (t *Tally) Add(e journal.Event) {
	switch e.Event {
	case journal.Resolved:
		if q := t.queues[queueID{e.Broker, e.Vhost, e.Queue}]; q != nil {
			t.resolve(q, e)
		}
	case journal.Restart, journal.RestartFailed, journal.WouldRestart:
		t.restart(t.queue(e, e.Queue), e, true)
		for _, name := range e.Shared {
			t.restart(t.queue(e, name), e, false)
		}
	default:
		if e.Event.Has(journal.IsIncident) && (e.Broker != "" || e.Queue != "") {
			t.begin(t.queue(e, e.Queue), e)
		}
	}
}

func (t *Tally) queue(e journal.Event, name string) *queue {
	id := queueID{e.Broker, e.Vhost, name}
	q := t.queues[id]
	if q == nil {
		q = &queue{row: newRow()}
		q.row.Broker, q.row.Vhost, q.row.Queue = e.Broker, e.Vhost, name
		t.queues[id] = q
	}
	return q
}

func (t *Tally) server(name string) *Row {
	if t.servers[name] == nil {
		t.servers[name] = newRow()
		t.servers[name].Server = name
	}
	return t.servers[name]
}

func (q *queue) find(kind journal.Kind, name string) *incident {
	for _, in := range q.open {
		if in.kind == kind && in.name == name {
			return in
		}
	}
	return nil
}

func (q *queue) close(in *incident) {
	q.open = slices.DeleteFunc(q.open, func(other *incident) bool { return other == in })
	for _, row := range in.rows {
		row.Open--
	}
}

// count puts an incident on the record of each row, once.
func (t *Tally) count(in *incident, rows ...*Row) {
	for _, row := range rows {
		if !in.start.Before(t.since) && !slices.Contains(in.rows, row) {
			in.rows = append(in.rows, row)
			row.Incidents++
			row.Open++
			row.Kinds[in.kind]++
			row.ByHour[in.start.In(t.zone).Hour()]++
		}
	}
}

func (t *Tally) begin(q *queue, e journal.Event) {
	q.creditIfHealthy(e.Time)
	old := q.find(e.Event, e.Name)
	if old != nil { // its end was lost, with the state or in a torn line
		q.close(old)
	}
	switch {
	case e.Event == journal.Stalled && q.healing():
		q.judge(false)
	case e.Event == journal.Stalled && old != nil, e.Event == journal.Missing && q.healing():
		q.forgetRestarts()
	}
	in := &incident{kind: e.Event, name: e.Name, start: e.Time}
	q.open = append(q.open, in)
	if in.kind != journal.Unknown {
		t.count(in, q.row, t.total)
	}
}

func (t *Tally) countIfLasting(q *queue, in *incident, until time.Time) {
	if in.kind == journal.Unknown && until.Sub(in.start) >= briefUnknown {
		t.count(in, q.row, t.total)
	}
}

func (t *Tally) resolve(q *queue, e journal.Event) {
	recovered := e.Cause == journal.Recovery
	switch {
	case e.Of != journal.Stalled, q.healing(): // a line can be written twice
	case recovered && q.trial != nil:
		q.round = nil
		q.trial.recovered = e.Time
		q.creditIfHealthy(e.Time)
	default:
		q.forgetRestarts()
	}
	in := q.find(e.Of, e.Name)
	if in == nil {
		return
	}
	t.countIfLasting(q, in, e.Time)
	q.close(in)
	if !recovered {
		return
	}
	seconds := e.Seconds
	if seconds <= 0 {
		seconds = max(0, int64(e.Time.Sub(in.start).Seconds()))
	}
	for _, row := range in.rows {
		row.recoveries = append(row.recoveries, seconds)
	}
}

// restart records one server's restart. Only the queue that the line names brings it to the
// server's row and the total, so that sharing a program does not multiply it.
func (t *Tally) restart(q *queue, e journal.Event, named bool) {
	stall := q.find(journal.Stalled, "")
	if stall != nil {
		t.count(stall, t.server(e.Server))
	}
	if e.Event == journal.WouldRestart { // a trial shows which servers fail, and judges nothing
		return
	}
	q.join(e, stall != nil)
	if e.Time.Before(t.since) {
		return
	}
	q.round.add(q.row, e.Event)
	if named {
		q.round.add(t.server(e.Server), e.Event)
		q.round.add(t.total, e.Event)
	}
}

// join makes the restart part of the queue's latest round. A new round that touches the program
// ends the trial of the one before.
func (q *queue) join(e journal.Event, stalled bool) {
	if q.round == nil || !q.round.time.Equal(e.Time) {
		q.round = &round{time: e.Time, judged: stalled || e.Cause != journal.ByHand, healthyFor: journal.HealthyFor}
	}
	if e.FirstRelease { // it took any recovery as proof, and its logs keep their figures
		q.round.healthyFor = 0
	}
	if e.Cause == journal.ByHand && !e.FirstRelease && !stalled { // a line before it may have had the cause of its failure
		q.round.judged = false
	}
	if e.Cause.RanNothing() || q.trial == q.round {
		return
	}
	q.creditIfHealthy(e.Time)
	if q.healing() { // nothing says that the earlier round failed
		q.trial = nil
	}
	q.judge(false)
	q.trial = q.round
}

// add counts the round once for a row, as failed while none of its restarts ran.
func (r *round) add(row *Row, outcome journal.Kind) {
	failedBefore := slices.Contains(r.failed, row)
	switch {
	case slices.Contains(r.ran, row):
	case outcome == journal.Restart && failedBefore:
		r.ran = append(r.ran, row)
		row.Failed--
	case outcome == journal.Restart:
		r.ran = append(r.ran, row)
		row.Restarts++
	case !failedBefore:
		r.failed = append(r.failed, row)
		row.Restarts++
		row.Failed++
	}
}

// healing reports whether the stall has ended, but not for long enough to judge the last round.
func (q *queue) healing() bool { return q.trial != nil && !q.trial.recovered.IsZero() }

func (q *queue) creditIfHealthy(now time.Time) {
	if q.healing() && now.Sub(q.trial.recovered) >= q.trial.healthyFor {
		q.judge(true)
	}
}

func (q *queue) judge(helped bool) {
	trial := q.trial
	q.trial = nil
	if trial == nil || !trial.judged {
		return
	}
	for _, row := range trial.ran {
		if helped {
			row.Helped++
		} else {
			row.NotHelped++
		}
	}
}

// forgetRestarts leaves the last round unjudged.
func (q *queue) forgetRestarts() { q.round, q.trial = nil, nil }

// Report ends the tally.
func (t *Tally) Report(now time.Time) Report {
	var queues []*Row
	for _, q := range t.queues {
		q.creditIfHealthy(now)
		for _, in := range q.open {
			t.countIfLasting(q, in, now)
		}
		queues = append(queues, q.row)
	}
	t.total.finish()
	return Report{t.since.In(t.zone), t.zone.String(), t.total, ranked(queues), ranked(slices.Collect(maps.Values(t.servers)))}
}
