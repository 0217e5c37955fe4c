// Package decide turns readings, memory and the time into verdicts, events, restarts and new
// memory. It does no I/O and reads no clock.
//
// A pass has four steps:
//
//	observe  brings each queue's history up to date, and gathers its facts
//	judge    turns facts into findings, and changes nothing
//	settle   holds the findings against those that were open
//	plan     chooses the restarts, and says why it leaves others
package decide

import (
	"errors"
	"maps"
	"time"

	"protect/protect/journal"
	"protect/protect/reading"
	"protect/protect/rules"
	"protect/protect/rules/expr"
)

// Readings is what the brokers showed at one moment.
type Readings map[rules.Place]*reading.Vhost

var notRead = &reading.Vhost{Err: errors.New("it was not asked")}

func (all Readings) of(place rules.Place) *reading.Vhost {
	if vhost := all[place]; vhost != nil {
		return vhost
	}
	return notRead
}

// Trouble is something that keeps protect from protecting.
type Trouble struct{ Name, Reason string }

// Outcome is what a pass decided.
type Outcome struct {
	Reports  []*Report        // one for each watched queue
	Restarts []Restart        // to be run once the memory is saved
	Events   []journal.Event  // for the log
	Alerts   []journal.Notice // raised or resolved in this pass
	Open     []journal.Notice // alerts that are still open, new ones too
	General  []journal.Event  // open alerts that are not about one queue, paused or not
	Failures []error          // of brokers that are not paused
}

// Pass judges every watched queue and plans the restarts. It updates memory as if they had been
// tried, so that memory can be saved before they are.
func Pass(file *rules.File, memory *Memory, readings Readings, now time.Time, troubles ...Trouble) Outcome {
	r := begin(file, memory, readings, now)
	r.findWatched()
	r.observeBrokers()
	unclaimed := memory.takeQueues()
	cases := make([]*queueCase, len(r.watched))
	for i, w := range r.watched {
		cases[i] = r.examine(w, unclaimed.take(w.ID))
	}
	r.followOutages(cases)
	plan := r.plan(cases)

	outcome := Outcome{Events: r.pausesExpired()}
	for _, c := range cases {
		r.close(c, &outcome)
	}
	unclaimed.each(func(id rules.ID, m *queueMemory) { r.closeUnwatched(id, m, &outcome) })
	outcome.Restarts = plan.restarts
	for _, trial := range plan.trials {
		outcome.Events = append(outcome.Events, trial.Event)
		outcome.Alerts = append(outcome.Alerts, trial)
	}
	r.settleGeneral(plan, troubles, &outcome)
	memory.LastPass = now
	return outcome
}

// queueCase is one queue on its way through the steps.
type queueCase struct {
	*facts
	judgement
	changes []change

	attempted bool   // a restart is planned
	restraint string // why none is, if that will last
}

// examine takes a queue through the first three steps.
func (r *round) examine(w rules.Watch, m *queueMemory) *queueCase {
	f := r.observe(w, m)
	j := judge(f)
	return &queueCase{facts: f, judgement: j, changes: r.settleQueue(f, j)}
}

// close tells of what changed, and keeps the memory if there is anything in it.
func (r *round) close(c *queueCase, outcome *Outcome) {
	report := c.report()
	if c.sight != absent || report.Verdict != journal.OK {
		outcome.Reports = append(outcome.Reports, report)
	}
	r.tell(c.subject(), c.changes, c.memory.Open, outcome)
	if backlog := c.memory.Open.find(journal.Backlog, ""); backlog != nil {
		backlog.Reason = "" // they are many, so they are kept small; Memory.Open writes one from the depth
	}
	if !c.memory.isEmpty() {
		r.memory.Queues.put(c.ID, c.memory)
	}
}

func (r *round) closeUnwatched(id rules.ID, m *queueMemory, outcome *Outcome) {
	s := subject{id: id}
	_, changes := r.settle(s, m.Open, nil, func(*Finding) ending {
		return ending{journal.NotWatched, "the queue is no longer watched"}
	})
	r.tell(s, changes, nil, outcome)
}

// round is what is the same for all the queues of a pass.
type round struct {
	file        *rules.File
	memory      *Memory
	readings    Readings
	wall        time.Time
	now, before Stamp
	steppedBack bool // the real clock did
	alone       bool // a person asks about one queue
	sampled     bool // the readings are the broker's samples of the past

	watched  []rules.Watch
	brokers  map[string]brokerFacts
	ended    []Pause
	resumed  map[string]bool // programs of the queues whose pause has just ended
	misspelt map[*expr.Expr][]expr.Field
}

func begin(file *rules.File, memory *Memory, readings Readings, now time.Time) *round {
	r := &round{file: file, memory: memory, readings: readings, wall: now, before: memory.Clock}
	r.misspelt = map[*expr.Expr][]expr.Field{}
	r.steppedBack = memory.advance(now.In(file.Timezone))
	r.now = memory.Clock
	r.ended = memory.expirePauses(now)
	return r
}

func (r *round) findWatched() {
	for _, place := range r.file.Places() {
		shown, remembered := maps.Keys(r.readings.of(place).Queues), maps.Keys(r.memory.Queues.in(place))
		r.watched = append(r.watched, r.file.Watched(place, shown, remembered)...)
	}
	r.findResumed()
}
