// Package decide turns snapshots, memory and the time into verdicts, events, restarts and
// new memory. It does no I/O and reads no clock.
package decide

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"protect/protect/journal"
	"protect/protect/rules"
	"protect/protect/rules/expr"
	"protect/protect/text"
)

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

// Report is the verdict on one queue.
type Report struct {
	rules.Watch
	Verdict  journal.Kind
	Reason   string
	Messages *int64         // nil if unknown
	Findings []Finding      // worst first
	Raised   []journal.Kind // open alerts, also those that could not be judged this time
	Pause    *Pause
	SilentAt time.Time // when silence would be alerted, if nothing arrives
	Action   string    // what is done about a backlog or stall, or why nothing is
}

// round is one pass in progress.
type round struct {
	Outcome
	file        *rules.File
	memory      *Memory
	snapshots   Snapshots
	wall        time.Time
	now, before Stamp
	steppedBack bool
	wholePass   bool            // not one queue alone
	resumed     map[string]bool // programs of the queues whose pause has just ended
	ended       []Pause
	watched     []rules.Watch
	stalls      []*judge
	misspelt    map[*expr.Expr][]expr.Field
}

func begin(file *rules.File, memory *Memory, snapshots Snapshots, now time.Time) *round {
	r := &round{file: file, memory: memory, snapshots: snapshots, wall: now, before: memory.Clock, misspelt: map[*expr.Expr][]expr.Field{}}
	r.steppedBack = memory.advance(now.In(file.Timezone))
	r.now = memory.Clock
	r.expirePauses()
	return r
}

// Pass judges every watched queue and plans the restarts. It updates memory as if they
// had been tried, so that memory can be saved before they are.
func Pass(file *rules.File, memory *Memory, snapshots Snapshots, now time.Time) Outcome {
	r := begin(file, memory, snapshots, now)
	r.wholePass = true
	r.findWatched()
	before := *memory
	memory.Queues = nil
	for _, w := range r.watched {
		r.judgeQueue(w, before.place(w.ID.Place)[w.ID.Name])
		delete(before.place(w.ID.Place), w.ID.Name)
	}
	before.each(func(id rules.ID, queue *queueMemory) {
		r.settle(subject{id: id}, queue.Open, nil, func(Finding) string { return journal.Unwatched })
	})
	r.judgeGeneral(r.planRestarts())
	memory.LastPass = now
	return r.Outcome
}

// Explain is Pass for one queue, of which snapshots need hold no more. It spoils memory.
func Explain(file *rules.File, memory *Memory, w rules.Watch, snapshots Snapshots, now time.Time) *Report {
	r := begin(file, memory, snapshots, now)
	queue := memory.place(w.ID.Place)[w.ID.Name]
	if queue != nil || w.For == 0 { // else no restart can be due, and the other queues do not matter
		r.findWatched()
	}
	j := r.judgeQueue(w, queue)
	r.planRestarts()
	return j.Report
}

// Moment is what the brokers showed at a time in the past.
type Moment struct {
	Time      time.Time
	Snapshots Snapshots
}

// Replay returns the last verdict that passes at these moments would have reached, had
// they restarted nothing.
func Replay(file *rules.File, w rules.Watch, history []Moment) (report *Report) {
	memory := &Memory{}
	for _, moment := range history {
		report = begin(file, memory, moment.Snapshots, moment.Time).judgeQueue(w, memory.place(w.ID.Place)[w.ID.Name]).Report
	}
	return report
}

func (r *round) findWatched() {
	for _, place := range r.file.Places() {
		r.watched = append(r.watched, r.file.Watched(place, maps.Keys(r.snapshot(place).Queues), maps.Keys(r.memory.place(place)))...)
	}
	r.findResumed()
}

var notRead = &Snapshot{Err: errNotRead}

func (r *round) snapshot(place rules.Place) *Snapshot {
	if s := r.snapshots[place]; s != nil {
		return s
	}
	return notRead
}

// judgeGeneral makes one finding for each broker that cannot be read, and one for
// restarts that are held back.
func (r *round) judgeGeneral(held int) {
	problems := map[string][]string{}
	for _, place := range slices.SortedFunc(maps.Keys(r.snapshots), rules.Place.Compare) {
		if err := r.snapshots[place].Err; err != nil && !slices.Contains(problems[place.Broker], oneLine(err)) {
			problems[place.Broker] = append(problems[place.Broker], oneLine(err))
		}
	}
	open, found := r.memory.General, map[string][]Finding{}
	for broker := range open {
		found[broker] = nil
	}
	for broker, texts := range problems {
		unknown := Finding{Kind: journal.Unknown, Reason: "cannot read the broker: " + strings.Join(texts, "; ")}
		unknown.Quiet = !r.lasted(open[broker], r.file.Defaults.For)
		found[broker] = []Finding{unknown}
	}
	if held > 0 {
		reason := fmt.Sprintf("%d more to restart than max_restarts = %d allows in one pass", held, r.file.MaxRestarts)
		found[""] = []Finding{{Kind: journal.Held, Reason: reason}}
	}
	r.memory.General = map[string][]Finding{}
	for _, broker := range slices.Sorted(maps.Keys(found)) {
		s := subject{id: rules.Place{Broker: broker}.ID(""), paused: slices.ContainsFunc(r.memory.Pauses, func(p Pause) bool { return p.coversBroker(broker) })}
		if len(problems[broker]) > 0 && !s.paused {
			r.Failures = append(r.Failures, fmt.Errorf("broker %s: %s", broker, strings.Join(problems[broker], "; ")))
		}
		still := r.settle(s, open[broker], found[broker], func(f Finding) string {
			switch {
			case f.Kind == journal.Unknown:
				return "the broker can be read again, or is no longer watched"
			case len(problems) > 0:
				return ""
			}
			return "no restart is waiting"
		})
		for _, f := range still {
			if r.memory.General[broker] = still; f.isAlert() {
				r.General = append(r.General, r.notice(s, f).Event)
			}
		}
	}
}

// lasted reports whether the unknown among open findings is old enough to alert.
func (r *round) lasted(open []Finding, wanted time.Duration) bool {
	since := r.now
	if i := slices.IndexFunc(open, Finding{Kind: journal.Unknown}.same); i >= 0 {
		since = open[i].Since
	}
	return met(r.now.since(since), wanted)
}

func oneLine(err error) string { return text.OneLine(err) }
