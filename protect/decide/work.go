package decide

import (
	"cmp"
	"time"

	"protect/protect/journal"
	"protect/protect/reading"
	"protect/protect/rules"
)

// A reading from another series of counters is passed over while the last is this recent, so that
// a source that fails now and then hides no hang.
const seriesKeptFor = 150 * time.Second

// work is the history of what a queue's consumers do together.
type work struct {
	effort
	Read    Stamp // when the numbers were read; zero if there are none to compare with
	Series  int64
	Worked  Stamp // when work was last seen
	Backlog Stamp // `when` has held since
	Missed  bool  // a reading has failed since Read
	Unseen  bool  // at Read, work could not be seen
	timing
}

func (w *work) code(c *codec) {
	c.stamp(&w.Read)
	c.stamp(&w.Worked)
	c.int(&w.Series)
	c.int(&w.Run)
	c.flags(&w.HasOwn, &w.Missed, &w.Unseen)
	w.effort.code(c)
	c.stamp(&w.Backlog)
	w.timing.code(c)
}

func (w work) MarshalText() ([]byte, error)     { return pack(w.code) }
func (w *work) UnmarshalText(text []byte) error { return unpack(text, w.code) }

// miss notes a failed reading. The clocks run on: counters that are the same afterwards prove
// that nothing happened.
func (w *work) miss() { w.Missed = w.Read != 0 }

// workFacts is what one reading shows of a queue's work.
type workFacts struct {
	err      error  // of `when` or `progress`; nothing else is then known
	edited   bool   // the rule was
	backlog  bool   // `when` holds
	waits    bool   // the consumers have something to do
	restNote string // why they have not, although there are messages

	step
	elapsed   time.Duration
	worked    bool
	hadWorked bool // at the reading before
	unseen    bool // no counter would show their work
	undecided bool // this reading cannot make a restart due
	gained    bool // on a backlog

	wasDeserted bool // a steady consumer was gone at the last reading
	gaveUp      bool // one has been gone so long that it is no longer expected
}

// observeWork brings up to date all that stalled, lagging and backlog are judged by.
func (r *round) observeWork(f *facts) {
	m, w := f.memory, &f.work
	w.edited = m.noteEdits(f.Rule, r.now)
	next, err := r.readWork(f)
	if err != nil {
		w.err = err
		m.Work.miss()
		return
	}
	if f.queue.Messages > 0 || w.waits || m.Depth > 0 || len(m.Open) > 0 || m.Tries > 0 || m.Roll.mayChange(f.queue) {
		f.restarted = r.restartTimes(f.Watch)
	}
	w.wasDeserted = len(m.Roll.vanished()) > 0
	w.gaveUp = m.Roll.call(f)
	w.elapsed = r.now.since(m.Work.Read)
	series := seriesOf(f.queue)
	if w.waits && m.Work.Still != 0 && series != m.Work.Series && w.elapsed < seriesKeptFor {
		w.undecided = true
		for _, h := range m.Holds {
			h.Hidden = true // the channels are not followed in this reading either
		}
		return
	}
	w.undecided = w.undecided || m.Work.Missed && w.elapsed > f.For+f.For/4 // consumers need time to reconnect

	comparable := m.Work.Read != 0 && series == m.Work.Series && !w.edited
	if comparable {
		w.step = m.Work.advance(next, w.elapsed)
	} else {
		m.Work.count = next
	}
	if f.queue.Subscribed == 1 && w.first+w.redelivered > 0 {
		w.unseen = false // it is only so new that the broker has no details of it, as in a crash loop
	}
	if w.reset || w.waits && m.Work.Read != 0 && series != m.Work.Series || m.Work.Unseen && !w.unseen {
		m.restartClocks(r.now)
	}
	comparable = comparable && !w.reset
	channels := r.observeHolds(f, comparable)
	w.done += channels.uncounted
	depthFell := comparable && f.queue.Waiting() < m.Depth
	w.hadWorked = m.Work.Worked != 0 && m.Work.Worked == m.Work.Read
	w.worked = w.done > 0 || channels.busyElsewhere || depthFell && (w.unseen || hasUncounted(f.queue))

	r.observePace(f, comparable, channels)
	observeRace(f, r.before)
	m.keepWork(f, series)
}

func seriesOf(q reading.Queue) int64 {
	if q.Counters == nil {
		return -1
	}
	return tag(q.Counters.Series)
}

// keepWork runs the clocks, and keeps this reading for the next.
func (m *queueMemory) keepWork(f *facts, series int64) {
	w, history := f.work, &m.Work
	celeryHasRoom := w.first > 0 && allCelery(f.queue)
	history.runClock(f.now, w.waits, w.worked || celeryHasRoom)
	if w.backlog || m.Open.firing(journal.Stalled) {
		history.Backlog = cmp.Or(history.Backlog, f.now)
	} else {
		history.Backlog = 0
	}
	if w.worked {
		history.Worked = f.now
	}
	history.Read = f.now
	history.Series = series
	history.Missed = false
	history.Unseen = w.unseen
	m.Depth = waiting(f)
	if w.waits || len(m.Holds) > 0 {
		return
	}
	if f.queue.Counters == nil || f.queue.Subscribed <= 0 && history.count == (count{}) {
		*history = work{}
	}
	if len(m.Roll.vanished()) == 0 {
		m.Fresh = 0
	}
}

// noteEdits starts the clocks again when what they timed has changed. The back-off of a trial must
// not delay the first real restart.
func (m *queueMemory) noteEdits(r *rules.Rule, now Stamp) (edited bool) {
	if m.Tries > 0 && m.Trial == r.Restart {
		m.Tries, m.Tried, m.Trial = 0, 0, false
		m.restartClocks(now)
	}
	current := "" // for the usual rule, which so takes no room
	if r.Progress != nil {
		current = fingerprint(4, r.When.Canonical, r.Progress.Canonical)
	} else if !r.DefaultWhen() {
		current = fingerprint(4, r.When.Canonical)
	}
	if m.Rule == current {
		return false
	}
	m.Rule = current
	m.restartClocks(now)
	return true
}
