package decide

import (
	"fmt"
	"slices"

	"protect/protect/journal"
	"protect/protect/text"
)

// After this many restarts without effect, a person is told.
const triesBeforeNotHelping = 3

// stall is the judgement on a queue's consumers.
type stall struct {
	suspicions []suspicion
	due        []suspicion // those that call for a restart now
	lingers    bool        // it was stalled, and has not recovered
	blame      blame
	inAlarm    bool // it began during an alarm that is still in force
}

func (s stall) holds() bool { return len(s.due) > 0 || s.lingers }

func (s stall) cause() journal.Cause {
	if len(s.due) == 0 {
		return journal.NoProgress
	}
	return s.due[0].cause
}

func stallOf(f *facts) stall {
	s := stall{lingers: f.memory.Open.firing(journal.Stalled) && !recovered(f)}
	s.suspicions = suspicionsOf(f, f.work.backlog || s.lingers)
	for _, suspect := range s.suspicions {
		if suspect.armed && suspect.ranOut(f.now) && f.pause == nil && !f.work.undecided {
			s.due = append(s.due, suspect)
		}
	}
	if len(s.due) > 0 {
		s.blame = blameFor(f, s.due)
		s.inAlarm = f.alarm.Seen == f.now && beganInAlarm(f, s.due[0])
	}
	return s
}

// recovered reports whether a stall is over. Expiry that trims the queue does not end one, and nor
// does the work of others while the consumer that hung, or its replacement, does none.
func recovered(f *facts) bool {
	opened := f.memory.Open.find(journal.Stalled, "").Since
	stillSuspect := func(h *hold) bool { return h.Blamed > 0 && (!h.Proven || h.Still <= opened) }
	switch {
	case len(f.memory.Roll.vanished()) > 0:
		return false
	case f.work.edited && !f.work.backlog:
		return true
	case slices.ContainsFunc(f.memory.Holds, stillSuspect):
		return false
	}
	return !f.work.waits || f.work.worked
}

// healthy reports whether the restarts so far have helped: the queue has been well for long enough.
func healthy(f *facts, s stall) bool {
	wellUntil := f.now
	for _, suspect := range s.suspicions {
		wellUntil = min(wellUntil, suspect.onset)
	}
	healed := f.memory.Healed
	return !s.holds() && healed >= f.memory.Tried && met(wellUntil.since(healed), journal.HealthyFor)
}

// notHelping gives the reason for not_helping, if it holds.
func notHelping(f *facts, s stall) string {
	m := f.memory
	if !f.Restart || m.Tries < triesBeforeNotHelping || healthy(f, s) {
		return ""
	}
	standsAgain := slices.ContainsFunc(s.suspicions, func(s suspicion) bool { return s.armed && f.now.since(s.since) >= 5*f.For })
	tries := text.Count(m.Tries, "restart")
	switch {
	case len(s.due) > 0 || standsAgain:
		return fmt.Sprintf("%s did not help; %s still waiting", tries, text.Count(waiting(f), "message"))
	case m.Open.firing(journal.NotHelping):
		return fmt.Sprintf("%s did not help, and the queue has not been healthy for %s yet", tries, text.Duration(journal.HealthyFor))
	}
	return ""
}

// next is the armed suspicion that will run out first.
func (s stall) next(now Stamp) (next suspicion, found bool) {
	for _, suspect := range s.suspicions {
		if suspect.armed && (!found || suspect.left(now) < next.left(now)) {
			next, found = suspect, true
		}
	}
	return next, found
}
