package decide

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"protect/protect/journal"
	"protect/protect/reading"
	"protect/protect/text"
)

// After this many restarts without effect, a person is told.
const triesBeforeNotHelping = 3

// suspicion is a clock that runs against some of a queue's consumers.
type suspicion struct {
	cause journal.Cause
	onset Stamp // nothing has been done since
	since Stamp // the clock counts from here: a restart, for one, starts it again
	limit Limit
	armed bool // harm is being done, so the end of the clock is a stall

	hold *hold // one channel,
	seat *seat // or one server without a consumer, or else the whole queue
}

func (s suspicion) left(now Stamp) time.Duration { return s.limit.Duration - now.since(s.since) }

func (s suspicion) ranOut(now Stamp) bool { return met(now.since(s.since), s.limit.Duration) }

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

// suspicionsOf lists the clocks that run: the queue's own first.
func suspicionsOf(f *facts, backlog bool) (list []suspicion) {
	m := f.memory
	onSight := f.For == 0
	if f.work.waits {
		s := suspicion{cause: queueCause(f), onset: m.Work.Still, armed: backlog && (onSight || !f.work.unseen)}
		s.limit = limitFor(f, queueHolder(f))
		list = append(list, started(f, s))
	}
	for _, h := range m.Holds {
		if h.Blamed > 0 && !h.Hidden && h.stands(f.now) {
			s := suspicion{cause: journal.StuckConsumer, onset: h.Still, hold: h}
			s.armed = backlog && (h.Blamed > 1 || !h.consumer.Channel.Shared)
			s.limit = limitFor(f, channelHolder(f, h))
			list = append(list, started(f, s))
		}
	}
	for _, gone := range m.Roll.vanished() {
		s := suspicion{cause: journal.Vanished, onset: gone.Gone, armed: true, seat: &gone}
		s.limit = limitFor(f, holder{})
		list = append(list, started(f, s))
	}
	return list
}

func queueCause(f *facts) journal.Cause {
	switch {
	case f.For == 0:
		return journal.OnSight
	case f.memory.Work.loops(f.work.step):
		return journal.RequeueLoop
	case f.queue.Subscribed == 0:
		return journal.NoConsumer
	}
	return journal.NoProgress
}

// started sets the time from which a suspicion's clock counts.
func started(f *facts, s suspicion) suspicion {
	s.since = max(s.onset, f.memory.Fresh, f.lastRestart())
	if f.alarm.Seen < f.now && beganInAlarm(f, s) {
		s.since = max(s.since, f.alarm.Seen)
	}
	backlog := f.memory.Work.Backlog
	switch {
	case s.seat != nil || !s.armed:
	case !f.AutoFor:
		s.since = max(s.since, backlog)
	default: // a learnt limit is about the pause alone, but the backlog must be seen twice
		s.since = max(s.since, backlog-Stamp((s.limit.Duration-time.Minute)/time.Second))
	}
	return s
}

// beganInAlarm reports whether the consumers are probably blocked while they publish. A stall that
// was plain to see before the alarm may be its cause.
func beganInAlarm(f *facts, s suspicion) bool {
	wasPlain := s.onset < f.alarm.Clear && f.alarm.Clear.since(s.onset) >= s.limit.Duration/pauseFactor
	return s.onset <= f.alarm.Seen && !wasPlain && f.queue.Subscribed != 0
}

func limitFor(f *facts, h holder) Limit {
	if !f.AutoFor {
		return Limit{Duration: f.For}
	}
	return f.memory.Pace.limit(h)
}

func queueHolder(f *facts) holder {
	q, m := f.queue, f.memory
	h := holder{celery: slices.ContainsFunc(q.Consumers, isCelery), held: max(q.Held, heldByChannels(q)), pause: m.Work.pause}
	h.mayBeInTask = !m.Work.loops(f.work.step) && (h.held > 0 || f.work.unseen || worksUnheld(q))
	if f.Restart && m.Work.pause.Since > m.Tried {
		h.restarts = m.Tries
	}
	return h
}

func channelHolder(f *facts, of *hold) holder {
	h := queueHolder(f)
	h.mayBeInTask = !of.loops(of.last)
	h.pause = pause{} // what one channel does together with others is not known
	h.restarts = 0
	if f.Restart && of.Born > f.memory.Tried {
		h.restarts = f.memory.Tries
	}
	return h
}

// worksUnheld reports whether somebody can be at work on a message that the broker has let go:
// with auto-ack, or as a poller between its runs.
func worksUnheld(q reading.Queue) bool {
	if slices.ContainsFunc(q.Consumers, func(c reading.Consumer) bool { return c.AutoAck }) {
		return true
	}
	return q.Counters != nil && (q.Counters.AutoAcked > 0 || q.Counters.Acked > 0 && 2*q.Counters.Fetched > q.Counters.Delivered)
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

func (s stall) reason(f *facts) string {
	parts := []string{text.Count(waiting(f), "message")}
	restarted := f.lastRestart()
	switch {
	case len(s.due) > 0:
		parts = append(parts, describe(f, s.due)+s.blame.note)
	case f.Restart && restarted >= f.memory.Open.find(journal.Stalled, "").Since:
		parts = append(parts, "no recovery "+text.About(f.now.since(restarted))+" after the restart")
	default:
		parts = append(parts, "no recovery yet")
	}
	return strings.Join(parts, ", ")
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

// action says why nothing is restarted yet. Plan has the last word on a stall that is due.
func (s stall) action(f *facts) string {
	next, waits := s.next(f.now)
	switch {
	case len(s.due) > 0:
		return ""
	case f.work.unseen && f.work.backlog:
		return "restart nothing, since a hang cannot be told from work"
	case !waits:
		return ""
	case next.ranOut(f.now):
		return "nothing yet: it waits for one more reading"
	case f.work.worked && next.hold == nil && next.seat == nil:
		return "nothing while the consumer works"
	}
	return "nothing yet: it waits " + text.About(next.left(f.now)) + " more for progress"
}

func backlogReason(f *facts, s stall) string {
	messages := text.Count(waiting(f), "message")
	i := slices.IndexFunc(s.suspicions, func(s suspicion) bool { return s.hold != nil })
	switch {
	case i >= 0 && (f.work.worked || !f.work.waits):
		return messages + "; " + describeHold(f, s.suspicions[i].hold)
	case f.work.restNote != "":
		return messages + "; " + f.work.restNote
	case !f.work.waits:
		return "`when` is true, but nothing waits for the consumer"
	case f.work.worked && untied(f.queue) > 0:
		return messages + "; some are being done" + untiedNote(f.queue)
	case f.work.worked:
		return messages + ", and the consumer is working"
	case f.work.unseen:
		return messages + "; " + unseenNote(f)
	}
	own := s.suspicions[0]
	stands := text.About(f.now.since(own.onset))
	if f.memory.Race.Since != 0 {
		return fmt.Sprintf("%s, last progress %s ago%s", messages, stands, untiedNote(f.queue))
	}
	return fmt.Sprintf("%s for %s; a stall takes %s without progress%s", messages, stands, text.About(own.limit.Duration), own.limit.because())
}

// because explains a learnt limit that is longer than the least.
func (l Limit) because() string {
	if l.Why == "" || l.Duration == quickLimit {
		return ""
	}
	return " (" + l.Why + ")"
}
