package decide

import (
	"strings"

	"protect/protect/journal"
	"protect/protect/reading"
	"protect/protect/rules"
)

// sight is how much of a queue a pass could see.
type sight int

const (
	seen       sight = iota
	brokerDown       // its vhost could not be read
	absent           // it does not exist
	unreadable       // it exists, but cannot be judged
)

// facts is all that is known of one queue once its history is up to date. The judges only read it.
type facts struct {
	rules.Watch
	now     Stamp
	memory  *queueMemory
	queue   reading.Queue
	sight   sight
	problem error // why it is not seen
	named   bool  // a rule or a person names it, so it is expected to exist
	pause   *Pause

	noCounters bool
	alarmText  string // of the alarms in force
	alarm      alarm  // the broker's latest

	restarted map[string]Stamp // by server; filled in only while a stall is possible
	values    []Value          // of the rule's expressions
	work      workFacts
	flow      flowFacts
}

// observe brings a queue's history up to date.
func (r *round) observe(w rules.Watch, m *queueMemory) *facts {
	if m == nil {
		m = &queueMemory{}
	}
	vhost := r.readings.of(w.ID.Place)
	queue, exists := vhost.Queues[w.ID.Name]
	f := &facts{
		Watch: w, now: r.now, memory: m, queue: queue, named: w.Match == "" || r.alone, pause: r.memory.pauseOf(w.ID),
		noCounters: vhost.NoCounters, alarmText: vhost.Alarm, alarm: r.memory.Brokers[w.ID.Broker].Alarm,
	}
	switch {
	case vhost.Err != nil:
		f.sight, f.problem = brokerDown, vhost.Err
	case !exists:
		f.sight = absent
	case w.Unsafe != nil:
		f.sight, f.problem = unreadable, permanent{w.Unsafe}
	case queue.Err != nil:
		f.sight, f.problem = unreadable, queue.Err
	}
	if f.pause != nil || r.steppedBack || r.justResumed(w) {
		m.restartClocks(r.now)
	}

	switch f.sight {
	case seen:
		m.noteTraits(w, queue.Traits)
		r.observeWork(f)
		r.observeFlow(f)
		r.observeAlerts(f)
	case absent:
		m.forgetQueue(r.now)
	default:
		m.Work.miss()
		m.Flow.miss(r.before)
	}
	return f
}

func (m *queueMemory) noteTraits(w rules.Watch, traits *reading.Traits) {
	switch {
	case w.Match == "":
		m.Lasting, m.Temporary = false, false
	case traits != nil:
		m.Lasting, m.Temporary = !traits.Temporary, traits.Temporary
	}
}

// forgetQueue drops the history of a queue that is gone. What was learnt stays while the queue is
// expected back.
func (m *queueMemory) forgetQueue(now Stamp) {
	missing := m.Open.find(journal.Missing, "")
	kept := queueMemory{Open: m.Open}
	if !m.Temporary && (missing == nil || now.since(missing.Since) < missedFor) {
		kept.Lasting = m.Lasting
		kept.Pace = m.Pace
		kept.Feed.Rhythm = m.Feed.Rhythm
	}
	*m = kept
}

func (r *round) observeAlerts(f *facts) {
	if len(f.Alerts) == 0 {
		return
	}
	for _, e := range f.Expressions() {
		if strings.HasPrefix(e.Key, alertPrefix) {
			f.values = append(f.values, r.evaluate(f, e))
		}
	}
}
