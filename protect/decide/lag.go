package decide

import (
	"protect/protect/journal"
	"protect/protect/words"
)

// race follows a backlog that a consumer is working on. The depth is compared at marks a
// third of lagging_after apart, so that neither one dip nor the rise of a burst decides.
type race struct {
	Since Stamp `json:"s"` // no mark has shown an improvement since
	Mark  Stamp `json:"m"`
	Depth int64 `json:"d"` // at Mark
}

func (j *judge) judgeLag(backlog, stalled, rose bool) {
	m, now := j.m, j.round.now
	improved := j.runRace(backlog && !stalled, rose) || !backlog && rose
	if j.LaggingAfter == 0 {
		return
	}
	messages := words.Count(j.depth, "message")
	untouched, hung := now.since(m.Moved), j.hungFor(j.LaggingAfter, 0)
	switch losing := now.since(m.Race.Since); {
	case m.Race.Since != 0 && met(losing, j.LaggingAfter) && j.depth >= m.Race.Depth:
		j.find(journal.Lagging, "%s; the consumer works, but has not gained on them for %s%s", messages, words.About(losing), j.hiddenNote())
	case !backlog && !stalled && met(untouched, j.LaggingAfter):
		j.find(journal.Lagging, "%s that nobody has taken for %s; too few for `when`", messages, words.About(untouched))
	case !backlog && !stalled && len(hung) > 0:
		j.find(journal.Lagging, "%s, too few for `when`, but %s", messages, j.describe(hung))
	case !improved && m.finding(journal.Lagging, "") != nil:
		j.find(journal.Lagging, "%s, and no improvement yet", messages)
	}
}

func (j *judge) runRace(running, rose bool) (improved bool) {
	m, now := j.m, j.round.now
	switch {
	case !running:
		m.Race = race{}
	case m.Race.Since == 0 && rose:
		m.Race = race{m.Backlog, now, j.depth}
	case m.Race.Since != 0 && met(now.since(m.Race.Mark), j.LaggingAfter/3):
		if improved = j.depth < m.Race.Depth; improved {
			m.Race.Since = now
		}
		m.Race.Mark, m.Race.Depth = now, j.depth
	}
	return improved
}
