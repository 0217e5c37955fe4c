package decide

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"protect/protect/journal"
	"protect/protect/rules"
	"protect/protect/text"
)

// The broker's statistics for two queues, or two counters, can be this far apart.
const statisticsSkew = 15 * time.Second

// flow is the last reading of the signals that show arrivals.
type flow struct {
	Arrived   Stamp   `json:"a"`           // or when watching began
	Blind     Stamp   `json:"b,omitempty"` // the last reading, if later ones failed
	Source    string  `json:"x,omitempty"` // fingerprint of `arrivals` or of the upstream's name
	Published float64 `json:"p,omitempty"` // or the value of `arrivals`
	First     int64   `json:"f,omitempty"` // deliveries that were not redeliveries
	Depth     int64   `json:"d,omitempty"`
	Held      int64   `json:"h,omitempty"` // of Depth, those already delivered
	Unseen    int64   `json:"u,omitempty"` // no longer waiting, and not yet counted as delivered
}

// forward compares a queue's arrivals with its upstream's.
type forward struct {
	Upstream flow  `json:"f"`
	Ahead    int64 `json:"n,omitempty"` // arrivals that the upstream's statistics may not show yet
	Owed     Stamp `json:"o,omitempty"` // since when the upstream has had something that this queue has not
}

// WatchesFlow reports whether the rule looks at arrivals.
func WatchesFlow(r *rules.Rule) bool { return r.SilentAfter > 0 || r.Upstream.Name != "" }

func (f *flow) loseSight(lastReading Stamp) {
	if f.Arrived != 0 {
		f.Blind = cmp.Or(f.Blind, lastReading)
	}
}

func readFlow(q Queue, source string) flow {
	return flow{
		Source: source, Published: float64(q.Count("message_stats", "publish")),
		First: q.Count("message_stats", "deliver_get") - q.Count("message_stats", "redeliver"),
		Depth: q.Count("messages"), Held: q.Count("messages") - q.Count("messages_ready"),
	}
}

func (f *flow) waiting() int64 { return f.Depth - f.Held }

// gain is how far a counter rose; one that fell began again at zero.
func gain[N int64 | float64](before, after N) N {
	if after < before {
		return after
	}
	return after - before
}

// update takes a new reading and returns how many messages arrived at least. No one
// signal is enough: publish misses dead-lettered messages, which show as a rise in depth
// or as more first deliveries than there were messages waiting.
func (f *flow) update(next flow, r *round) (arrivals int64) {
	next.Arrived = cmp.Or(f.Arrived, r.now)
	if f.Arrived != 0 && f.Source == next.Source {
		published, delivered := int64(gain(f.Published, next.Published)), gain(f.First, next.First)
		arrivals = max(0, published, next.Depth-f.Depth, delivered-f.waiting()-f.Unseen)
		if next.Published != f.Published && next.Published != 0 {
			arrivals = max(arrivals, 1)
		}
		// The numbers are sampled apart, so a message may be neither waiting nor delivered for one reading.
		next.Unseen = max(0, f.waiting()+published-delivered-next.waiting())
		if next.Published < f.Published || next.First < f.First {
			// The broker restarted and forgot what came since the last reading: not known silence.
			next.Arrived += r.now - cmp.Or(f.Blind, r.before)
		}
	}
	if arrivals > 0 {
		next.Arrived = r.now
	}
	*f = next
	return arrivals
}

// judgeFlow finds silent and unforwarded.
func (j *judge) judgeFlow() {
	if j.Upstream.Name == "" {
		j.m.Forward = forward{}
	}
	if !WatchesFlow(j.Rule) {
		j.m.Flow = flow{}
		return
	}
	next := readFlow(j.queue, "")
	if j.Arrivals != nil {
		value, err := j.number(rules.Expression{Key: "arrivals", Expr: j.Arrivals})
		if err != nil {
			j.m.Flow.loseSight(j.round.before)
			j.unknown(err, journal.Silent, journal.Unforwarded)
			return
		}
		next = flow{Source: fingerprint(4, j.Arrivals.Canonical), Published: value}
	}
	arrivals := j.m.Flow.update(next, j.round)
	if j.SilentAfter > 0 {
		j.judgeSilence(arrivals)
	}
	if j.Upstream.Name != "" {
		j.judgeForwarding(arrivals)
	}
}

// findAbsence reports that nothing arrived, unless arrivals could not have been seen.
func (j *judge) findAbsence(kind journal.Kind, reason string) {
	if j.snapshot.NoCounters && (j.Arrivals == nil || readsOnlyCounters(j.Arrivals)) {
		j.unknown(fmt.Errorf("cannot tell whether the queue is %s: the broker keeps no counters", kind), kind)
		return
	}
	j.find(kind, "%s", reason)
}

func (j *judge) judgeSilence(arrivals int64) {
	r := j.round
	j.SilentAt = j.Rule.SilentAt(r.memory.Time(j.m.Flow.Arrived), r.file.Timezone)
	open := j.m.finding(journal.Silent, "") != nil
	if arrivals == 0 && (open || met(j.SilentAfter-j.SilentAt.Sub(r.memory.Wall), j.SilentAfter)) {
		j.findAbsence(journal.Silent, "nothing has arrived for "+text.About(r.now.since(j.m.Flow.Arrived)))
	}
}

func (j *judge) judgeForwarding(arrivals int64) {
	r, f := j.round, &j.m.Forward
	if f.Ahead += arrivals; arrivals > 0 {
		f.Owed = 0
	}
	snapshot := r.snapshot(j.Upstream.Place)
	upstream, exists := snapshot.Queues[j.Upstream.Name]
	err := upstream.unreadable()
	if !exists {
		err = errors.New("it does not exist")
	}
	switch {
	case snapshot.Err != nil && r.wholePass: // the broker has a finding of its own
	case snapshot.Err != nil:
		j.unknown(fmt.Errorf("cannot read broker %s for the upstream: %w", j.Upstream.Broker, snapshot.Err))
	case err != nil:
		j.unknown(fmt.Errorf("upstream %s: %w", j.Upstream, err))
	default:
		j.compareWith(readFlow(upstream, fingerprint(4, j.Upstream.String())), arrivals)
	}
	if owed := r.now.since(f.Owed); f.Owed != 0 && (met(owed, j.ForwardWithin) || j.m.finding(journal.Unforwarded, "") != nil) {
		j.findAbsence(journal.Unforwarded, fmt.Sprintf("%s received messages %s ago, and none came here", j.Upstream, text.About(owed)))
	}
}

func (j *judge) compareWith(next flow, arrivals int64) {
	r, f := j.round, &j.m.Forward
	if f.Upstream.Source != next.Source {
		*f = forward{Upstream: f.Upstream, Ahead: max(0, int64(j.m.Flow.Published-next.Published))}
		f.Upstream.update(next, r)
		return
	}
	received := f.Upstream.update(next, r)
	if arrivals == 0 && received > f.Ahead {
		f.Owed = cmp.Or(f.Owed, r.now)
	}
	f.Ahead = max(0, f.Ahead-received)
	if r.now.since(r.before) >= statisticsSkew || r.now.since(j.m.Flow.Arrived) >= statisticsSkew {
		f.Ahead = min(f.Ahead, arrivals)
	}
}
