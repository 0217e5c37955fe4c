package decide

import (
	"fmt"
	"slices"
	"time"

	"protect/protect/journal"
	"protect/protect/text"
)

// race follows a backlog that a consumer is working on. Data comes in bursts, and the depth
// falls between any two, so gaining means getting below where the latest rise began, and
// losing means a new peak.
type race struct {
	Since     Stamp // the consumer has not gained since
	Low, Peak int64
	Fell      bool // at the last reading

	Began Stamp // the whole backlog
	Top   int64
}

func (r *race) code(c *codec) {
	c.stamp(&r.Since)
	c.int(&r.Low)
	c.int(&r.Peak)
	c.flags(&r.Fell)
	c.stamp(&r.Began)
	c.int(&r.Top)
}

func (r race) MarshalText() ([]byte, error)     { return pack(r.code) }
func (r *race) UnmarshalText(text []byte) error { return unpack(text, r.code) }

func observeRace(f *facts, before Stamp) {
	m, w, depth := f.memory, &f.work, waiting(f)
	switch {
	case m.Open.firing(journal.Stalled):
		m.Race = race{}
	case !w.backlog || !w.waits || keepsUp(f):
		w.gained = w.worked
		m.Pace.noteBurst(m.Race, f.now)
		m.Race = race{}
	case m.Race.Since != 0:
		w.gained = m.Race.run(m.Depth, depth, f.now, m.Open.firing(journal.Lagging))
	case w.worked:
		since := f.now
		if m.Work.Backlog != 0 {
			since = max(m.Work.Backlog, m.Fresh, before)
		}
		m.Race = race{Since: since, Low: depth, Peak: depth, Began: since, Top: depth}
	}
}

// keepsUp reports whether the messages are only in flight: as many were done since the last reading.
func keepsUp(f *facts) bool {
	done := f.work.done * 60 / max(60, int64(f.work.elapsed/time.Second))
	stands := func(h *hold) bool { return h.Blamed > 0 && h.stands(f.now) }
	return waiting(f) <= done && untied(f.queue) == 0 && !slices.ContainsFunc(f.memory.Holds, stands)
}

// run takes a reading. To end an alert it takes a gain of a tenth, not one dip.
func (r *race) run(before, depth int64, now Stamp, alerted bool) (gained bool) {
	if r.Fell && depth >= before {
		r.Low = max(r.Low, before)
	}
	r.Fell = depth < before
	r.Peak = max(r.Peak, depth)
	r.Top = max(r.Top, depth)
	gained = depth < r.Low && (!alerted || depth < r.Low-r.Low/10)
	if gained {
		r.Since, r.Low, r.Peak = now, depth, depth
		r.Fell = true
	}
	return gained
}

// noteBurst learns from a backlog that has cleared by itself.
func (p *pace) noteBurst(cleared race, now Stamp) {
	if cleared.Began != 0 {
		p.age(now)
		p.New.Burst = max(p.New.Burst, cleared.Top)
		p.New.BurstTook = max(p.New.BurstTook, int64(now-cleared.Began))
	}
}

// lagging gives the reason why a person should look although a restart is not called for, if there is one.
func lagging(f *facts, s stall) string {
	if s.holds() {
		return ""
	}
	messages := text.Count(waiting(f), "message")
	for _, suspect := range s.suspicions {
		stands := f.now.since(max(suspect.onset, f.memory.Fresh))
		switch {
		case suspect.armed:
		case f.work.unseen && f.work.backlog && suspect.hold == nil:
			if suspect.ranOut(f.now) || f.LaggingAfter > 0 && met(stands, f.LaggingAfter) {
				return fmt.Sprintf("%s, and no fewer for %s; %s", messages, text.About(stands), unseenNote(f))
			}
		case f.work.backlog || f.LaggingAfter == 0 || !met(stands, f.LaggingAfter) || f.AutoFor && !suspect.ranOut(f.now):
		case suspect.hold != nil:
			return fmt.Sprintf("%s, too few for `when`, but %s", messages, describeHold(f, suspect.hold))
		case !f.work.unseen:
			return fmt.Sprintf("%s that nobody has taken for %s; too few for `when`", messages, text.About(stands))
		}
	}
	doubtful := standsOnSharedChannel(f)
	switch {
	case doubtful != nil:
		return fmt.Sprintf("%s; %s, but it shares its channel, so they cannot be tied to this queue", messages, describeHold(f, doubtful))
	case losing(f):
		who := "the consumer works"
		if untied(f.queue) > 0 {
			who = "somebody works"
		}
		lost := text.About(f.now.since(f.memory.Race.Since))
		return fmt.Sprintf("%s; %s, but has not gained on them for %s%s", messages, who, lost, untiedNote(f.queue))
	case f.memory.Open.firing(journal.Lagging) && f.work.waits && !f.work.gained && (f.LaggingAfter > 0 || f.work.unseen):
		return messages + "; the lost ground is not made up yet"
	}
	return ""
}

// standsOnSharedChannel finds a channel that has long done nothing while this queue has a backlog,
// although what it holds may be another queue's.
func standsOnSharedChannel(f *facts) *hold {
	for _, h := range f.memory.Holds {
		if h.Blamed > 0 || h.Hidden || !h.stands(f.now) || !f.work.backlog || f.LaggingAfter == 0 {
			continue
		}
		if met(f.now.since(max(h.Still, f.memory.Fresh)), max(f.LaggingAfter, limitFor(f, channelHolder(f, h)).Duration)) {
			return h
		}
	}
	return nil
}

// losing reports whether a working consumer has fallen further behind than it does as a rule.
func losing(f *facts) bool {
	r, known, depth := f.memory.Race, f.memory.Pace.known(), waiting(f)
	if r.Since == 0 || f.LaggingAfter == 0 || !met(f.now.since(r.Since), f.LaggingAfter) {
		return false
	}
	// The counters can show work before the depth does, so the depth is held against earlier work.
	if !f.work.hadWorked || depth < r.Peak {
		return false
	}
	inFlight := f.queue.Ready == 0 && depth < 2*r.Low && untied(f.queue) == 0
	usualBurst := depth <= known.Burst*3/2 && int64(f.now-r.Began) <= known.BurstTook*3/2
	return !inFlight && !usualBurst
}
