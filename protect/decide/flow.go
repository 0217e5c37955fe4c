package decide

import (
	"cmp"
	"encoding/json"
	"fmt"

	"protect/protect/journal"
	"protect/protect/reading"
	"protect/protect/rules"
)

// flow is the last reading of the signals that show arrivals.
type flow struct {
	Arrived   Stamp   `json:"a"`           // or when watching began
	Blind     Stamp   `json:"b,omitempty"` // the last reading, if later ones failed
	Source    string  `json:"x,omitempty"` // fingerprint of `arrivals` or of the upstream's name
	Series    int64   `json:"-"`
	Published float64 `json:"p,omitempty"` // or the value of `arrivals`
	First     int64   `json:"f,omitempty"` // deliveries that were not redeliveries
	Depth     int64   `json:"d,omitempty"`
	Held      int64   `json:"h,omitempty"` // of Depth, those that are not ready
	Unseen    int64   `json:"u,omitempty"` // no longer waiting, and not yet counted as delivered
}

func (f *flow) code(c *codec) {
	c.stamp(&f.Arrived)
	c.float(&f.Published)
	c.int(&f.First)
	c.int(&f.Depth)
	c.int(&f.Held)
	c.int(&f.Unseen)
	c.int(&f.Series)
	c.stamp(&f.Blind)
	c.word(&f.Source)
}

func (f flow) MarshalText() ([]byte, error) { return pack(f.code) }

// UnmarshalJSON also takes the object that the first release stored.
func (f *flow) UnmarshalJSON(stored []byte) error {
	if stored[0] == '"' {
		return unpack(stored[1:len(stored)-1], f.code)
	}
	type asObject flow
	return json.Unmarshal(stored, (*asObject)(f))
}

// flowFacts is what one reading shows of a queue's arrivals.
type flowFacts struct {
	err         error // of `arrivals`; nothing else is then known
	arrivals          // since the last reading
	uncounted   bool  // arrivals could not have been seen
	upstreamErr error
	silence     Silence
}

// arrivals is what came between two readings.
type arrivals struct {
	count  int64 // at least
	after  Stamp // the arrival before them, or when watching began; zero at the first reading
	from   Stamp // the last reading
	unsure bool  // the counters cannot be compared, so more may have come
}

func watchesFlow(r *rules.Rule) bool { return r.WatchesSilence() || r.Upstream.Name != "" }

func (f *flow) miss(lastReading Stamp) {
	if f.Arrived != 0 {
		f.Blind = cmp.Or(f.Blind, lastReading)
	}
}

func readFlow(q reading.Queue, source string) flow {
	next := flow{Source: source, Depth: q.Messages, Held: q.Messages - q.Ready, Series: seriesOf(q)}
	if q.Counters != nil {
		next.Published = float64(q.Counters.Published)
		next.First = q.Counters.Delivered - q.Counters.Redelivered
	}
	return next
}

func (f *flow) ready() int64 { return f.Depth - f.Held }

// gain is how far a counter rose; one that fell began again at zero.
func gain[N int64 | float64](before, after N) N {
	if after < before {
		return after
	}
	return after - before
}

// update takes a new reading. No one signal shows every arrival: publish misses dead-lettered
// messages, which show as a rise in depth or as more first deliveries than there were messages ready.
func (f *flow) update(next flow, now, before Stamp) (came arrivals) {
	came = arrivals{after: f.Arrived, from: cmp.Or(f.Blind, before)}
	next.Arrived = cmp.Or(f.Arrived, now)
	switch {
	case f.Arrived == 0:
	case f.Source != next.Source || f.Series != next.Series:
		came.unsure = true
		if f.Source == next.Source {
			came.count = max(0, next.Depth-f.Depth)
		}
	default:
		published, delivered := int64(gain(f.Published, next.Published)), gain(f.First, next.First)
		came.count = max(0, published, next.Depth-f.Depth, delivered-f.ready()-f.Unseen)
		if next.Published != f.Published && next.Published != 0 {
			came.count = max(came.count, 1)
		}
		// The numbers are sampled apart, so a message may be neither ready nor delivered for one reading.
		next.Unseen = max(0, f.ready()+published-delivered-next.ready())
		came.unsure = next.Published < f.Published || next.First < f.First // the broker restarted
	}
	if came.unsure { // that time is not known to have been silent
		next.Arrived += now - came.from
	}
	if came.count > 0 {
		next.Arrived = now
	}
	*f = next
	return came
}

// observeFlow brings up to date all that silent and unforwarded are judged by.
func (r *round) observeFlow(f *facts) {
	m := f.memory
	if f.Upstream.Name == "" {
		m.Forward = forward{}
	}
	if !watchesFlow(f.Rule) {
		m.Flow = flow{}
		m.Feed = feed{}
		return
	}
	next := readFlow(f.queue, "")
	f.flow.uncounted = f.queue.Counters == nil
	if f.Arrivals != nil {
		value := r.evaluate(f, rules.Expression{Key: "arrivals", Number: true, Expr: f.Arrivals})
		f.values = append(f.values, value)
		if value.Err != nil {
			f.flow.err = value.Err
			m.Flow.miss(r.before)
			return
		}
		next = flow{Source: fingerprint(4, f.Arrivals.Canonical), Published: value.Amount}
		f.flow.uncounted = f.noCounters && readsOnlyCounters(f.Arrivals)
	}
	f.flow.arrivals = m.Flow.update(next, r.now, r.before)
	r.observeSilence(f)
	if f.Upstream.Name != "" {
		r.observeUpstream(f)
	}
}

// judgeFlow finds silent and unforwarded.
func (j *judgement) judgeFlow(f *facts) {
	if f.flow.err != nil {
		j.unknown(f, f.flow.err, journal.Silent, journal.Unforwarded)
		return
	}
	if f.flow.upstreamErr != nil {
		j.unknown(f, f.flow.upstreamErr)
	}
	j.findAbsence(f, journal.Silent, silent(f))
	j.findAbsence(f, journal.Unforwarded, unforwarded(f))
}

// findAbsence reports that nothing arrived, unless arrivals could not have been seen.
func (j *judgement) findAbsence(f *facts, kind journal.Kind, reason string) {
	switch {
	case reason == "":
	case f.flow.uncounted:
		j.unknown(f, fmt.Errorf("cannot tell whether the queue is %s: the broker keeps no counters", kind), kind)
	default:
		j.find(f, kind, "%s", reason)
	}
}

func flowEnding(f *facts) ending {
	if f.flow.count == 0 {
		return ruleChanged
	}
	return ending{journal.Recovery, "messages are arriving"}
}
