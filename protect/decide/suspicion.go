package decide

import (
	"slices"
	"time"

	"protect/protect/journal"
	"protect/protect/reading"
)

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
	h.autoAck = slices.ContainsFunc(q.Consumers, usesAutoAck)
	h.consumers = q.Subscribed
	h.places = celeryPlaces(q)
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
	h.tookSome = of.Finished > 0 && len(f.queue.Consumers) > 1
	h.among = int64(len(f.queue.Consumers))
	h.restarts = 0
	if f.Restart && of.Born > f.memory.Tried {
		h.restarts = f.memory.Tries
	}
	return h
}

// worksUnheld reports whether somebody can be at work on a message that the broker has let go:
// with auto-ack, or as a poller between its runs.
func worksUnheld(q reading.Queue) bool {
	if slices.ContainsFunc(q.Consumers, usesAutoAck) {
		return true
	}
	return q.Counters != nil && (q.Counters.AutoAcked > 0 || q.Counters.Acked > 0 && 2*q.Counters.Fetched > q.Counters.Delivered)
}
