package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"protect/protect/journal"
	"protect/protect/reading"
	"protect/protect/text"
)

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
	limit := text.About(own.limit.Duration)
	if f.AutoFor && own.limit.Duration > quickLimit && f.memory.Pace.Sampled < own.onset {
		limit = "up to " + limit // the broker's samples, which are read later, may shorten it
	}
	return fmt.Sprintf("%s for %s; a stall takes %s without progress%s", messages, stands, limit, own.limit.because())
}

// because explains a learnt limit that is longer than the least.
func (l Limit) because() string {
	if l.Why == "" || l.Duration == quickLimit {
		return ""
	}
	return " (" + l.Why + ")"
}

// describe gives the evidence for the suspicions that are due.
func describe(f *facts, due []suspicion) string {
	s := due[0]
	switch s.cause {
	case journal.OnSight:
		return `and for = "0s" does not wait for progress`
	case journal.Vanished:
		return describeSeats(f, due) + s.limit.because()
	case journal.StuckConsumer:
		said := describeHold(f, s.hold)
		if len(due) > 1 {
			said += fmt.Sprintf(" (and %d more like it)", len(due)-1)
		}
		return said + s.limit.because() + poisonNote(f, &s.hold.effort, s.hold.last)
	}
	said := "no progress for " + text.About(f.now.since(s.onset)) + s.limit.because()
	if s.cause == journal.NoConsumer {
		said += ", no consumer"
	}
	return said + poisonNote(f, &f.memory.Work.effort, f.work.step)
}

func describeHold(f *facts, h *hold) string {
	stands := text.About(f.now.since(h.Still))
	return fmt.Sprintf("the consumer on %s holds %d and has acknowledged none for %s", Where(h.consumer), h.Held, stands)
}

func describeSeats(f *facts, due []suspicion) string {
	var servers []string
	for _, s := range due {
		if s.seat != nil && s.seat.Server != anywhere {
			servers = append(servers, serverOf(f, *s.seat))
		}
	}
	s := due[0].seat
	return fmt.Sprintf("%s had a consumer for %s and has had none for %s",
		cmp.Or(list(servers), "the queue"), text.About(s.Gone.since(s.Since)), text.About(f.now.since(s.Gone)))
}

// poisonNote names the likely cause when the same messages keep coming back.
func poisonNote(f *facts, e *effort, last step) string {
	switch {
	case e.loops(last):
		return fmt.Sprintf("; the same messages keep coming back (%d redeliveries), so one is likely a poison message", e.Requeued)
	case f.Restart && f.memory.Tries > 0 && e.Requeued > 0 && e.Held > 0:
		return "; what it held came back after the restart and it hangs again, so one is likely a poison message"
	}
	return ""
}

func untiedNote(q reading.Queue) string {
	held := untied(q)
	if held == 0 {
		return ""
	}
	verb := "are"
	if held == 1 {
		verb = "is"
	}
	note := fmt.Sprintf("; %d %s held and cannot be tied to a consumer", held, verb)
	tagWouldNotHelp := func(c reading.Consumer) bool { return c.Channel != nil || c.Uncounted }
	if len(q.Consumers) > 0 && !slices.ContainsFunc(q.Consumers, tagWouldNotHelp) {
		note += " unless the broker user has the monitoring tag"
	}
	return note
}

func unseenNote(f *facts) string {
	if f.queue.Counters == nil {
		return "the broker keeps no counters, so only a falling depth shows work"
	}
	return "the broker does not count the work of its consumer (as with MQTT or AMQP 1.0), so only a falling depth shows it"
}

// Where names a consumer's server, or else its address.
func Where(c reading.Consumer) string {
	if len(c.Servers) > 0 {
		return strings.Join(c.Servers, " or ")
	}
	return cmp.Or(c.Peer, "an unknown address")
}

// identify helps a person to find a client.
func identify(c reading.Consumer) string {
	details := slices.DeleteFunc([]string{c.Label, c.Client, c.Connection}, func(detail string) bool { return detail == "" })
	address := cmp.Or(c.Peer, "an unknown address")
	if len(details) == 0 {
		return address
	}
	return address + " (" + text.Shorten(strings.Join(details, ", "), 160) + ")"
}
