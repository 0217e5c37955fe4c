package decide

import (
	"cmp"
	"fmt"

	"protect/protect/journal"
	"protect/protect/text"
)

// forward compares a queue's arrivals with its upstream's.
type forward struct {
	Upstream flow  `json:"f"`
	Ahead    int64 `json:"n,omitempty"` // arrivals that the upstream's statistics may not show yet
	Owed     Stamp `json:"o,omitempty"` // since when the upstream has had something that this queue has not
}

func (r *round) observeUpstream(f *facts) {
	history, own := &f.memory.Forward, f.flow.arrivals
	history.Ahead += own.count
	if own.count > 0 || own.unsure && !f.memory.Open.firing(journal.Unforwarded) {
		history.Owed = 0
	}
	vhost := r.readings.of(f.Upstream.Place)
	upstream, exists := vhost.Queues[f.Upstream.Name]
	switch {
	case vhost.Err != nil && !r.alone: // the broker has a finding of its own
	case vhost.Err != nil:
		f.flow.upstreamErr = fmt.Errorf("cannot read broker %s for the upstream: %w", f.Upstream.Broker, vhost.Err)
	case !exists:
		f.flow.upstreamErr = fmt.Errorf("upstream %s: it does not exist", f.Upstream)
	case upstream.Err != nil:
		f.flow.upstreamErr = fmt.Errorf("upstream %s: %w", f.Upstream, upstream.Err)
	default:
		r.compareFlows(f, readFlow(upstream, fingerprint(4, f.Upstream.String())))
	}
}

func (r *round) compareFlows(f *facts, next flow) {
	history, own := &f.memory.Forward, f.flow.arrivals
	if history.Upstream.Source != next.Source {
		*history = forward{Ahead: max(0, int64(f.memory.Flow.Published-next.Published))}
		history.Upstream.update(next, r.now, r.before)
		return
	}
	received := history.Upstream.update(next, r.now, r.before).count
	if own.count == 0 && !own.unsure && received > history.Ahead {
		history.Owed = cmp.Or(history.Owed, r.now)
	}
	history.Ahead = max(0, history.Ahead-received)
	if r.now.since(r.before) >= statisticsSkew || r.now.since(f.memory.Flow.Arrived) >= statisticsSkew {
		history.Ahead = min(history.Ahead, own.count)
	}
}

// unforwarded gives the reason for unforwarded, if it holds.
func unforwarded(f *facts) string {
	owed := f.memory.Forward.Owed
	if owed == 0 || !met(f.now.since(owed), f.ForwardWithin) && !f.memory.Open.firing(journal.Unforwarded) {
		return ""
	}
	return fmt.Sprintf("%s received messages %s ago, and none came here", f.Upstream, text.About(f.now.since(owed)))
}
