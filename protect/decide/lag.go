package decide

import (
	"protect/protect/journal"
	"protect/protect/text"
)

// race follows a backlog that a consumer is working on. Data comes in bursts, and the depth
// falls between any two, so gaining means getting below where the latest rise began, and
// losing means a new peak.
type race struct {
	Since Stamp `json:"s"` // the consumer has not gained since
	Low   int64 `json:"l"`
	Peak  int64 `json:"p"`
	Fell  bool  `json:"f,omitempty"` // at the last reading
}

func (j *judge) judgeLag(backlog, stalled, rose bool, depthBefore int64) {
	m, now := j.m, j.round.now
	open, improved := m.finding(journal.Lagging, "") != nil, !backlog && rose
	switch {
	case !backlog || stalled:
		m.Race = race{}
	case m.Race.Since != 0:
		improved = m.Race.run(depthBefore, j.depth, now, open)
	case rose:
		m.Race = race{Since: max(m.Backlog, j.round.before), Low: j.depth, Peak: j.depth}
	}
	if j.LaggingAfter == 0 {
		return
	}
	messages := text.Count(j.depth, "message")
	untouched, hung := now.since(m.Moved), j.hungFor(j.LaggingAfter, 0)
	switch losing := now.since(m.Race.Since); {
	case m.Race.Since != 0 && met(losing, j.LaggingAfter) && rose && j.depth >= m.Race.Peak:
		j.find(journal.Lagging, "%s; the consumer works, but has not gained on them for %s%s", messages, text.About(losing), j.hiddenNote())
	case !backlog && !stalled && met(untouched, j.LaggingAfter):
		j.find(journal.Lagging, "%s that nobody has taken for %s; too few for `when`", messages, text.About(untouched))
	case !backlog && !stalled && len(hung) > 0:
		j.find(journal.Lagging, "%s, too few for `when`, but %s", messages, j.describe(hung))
	case open && !improved:
		j.find(journal.Lagging, "%s; the lost ground is not made up yet", messages)
	}
}

// run takes a reading. To end an alert it takes a gain of a tenth, not one dip.
func (r *race) run(before, depth int64, now Stamp, alerted bool) (gained bool) {
	if r.Fell && depth >= before {
		r.Low = max(r.Low, before)
	}
	r.Fell, r.Peak = depth < before, max(r.Peak, depth)
	if gained = depth < r.Low && (!alerted || depth < r.Low-r.Low/10); gained {
		*r = race{now, depth, depth, true}
	}
	return gained
}
