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

// blame is who is at fault for a stall.
type blame struct {
	stuck   []reading.Consumer
	servers []string // to restart
	note    string   // for the reason
}

func blameFor(f *facts, due []suspicion) blame {
	if whole := due[0].hold == nil && due[0].seat == nil; whole {
		return blameQueue(f)
	}
	var b blame
	var holds []*hold
	for _, s := range due {
		if s.hold != nil {
			holds = append(holds, s.hold)
			b.stuck = append(b.stuck, s.hold.consumer)
		} else if s.seat.Server != anywhere {
			b.servers = append(b.servers, serverOf(f, *s.seat))
		}
	}
	if len(holds) == 0 && len(b.servers) == 0 { // all consumers are gone, and none was tied to a server
		b.servers = f.Servers
	}
	for _, h := range holds {
		if len(h.consumer.Servers) > 0 && !survived(f, h) {
			b.servers = append(b.servers, h.consumer.Servers...)
			continue
		}
		servers, note := blameStranger(f, h, holds)
		b.servers = append(b.servers, servers...)
		b.note = cmp.Or(b.note, note)
	}
	return b
}

// blameQueue is for a queue without any progress. It spares the servers whose consumers had
// nothing to work on.
func blameQueue(f *facts) blame {
	var b blame
	var idle, stuckOn []string
	for _, c := range f.queue.Consumers {
		if f.For > 0 && (c.Standby || c.Channel != nil && c.Channel.Held == 0 && f.queue.Ready == 0) {
			idle = append(idle, c.Servers...)
		} else {
			b.stuck = append(b.stuck, c)
			stuckOn = append(stuckOn, c.Servers...)
		}
	}
	idle = without(idle, stuckOn)
	b.servers = without(f.Servers, idle)
	if len(idle) > 0 {
		b.note = "; the consumer on " + list(idle) + " is only idle"
		if len(stuckOn) == 0 && len(b.stuck) > 0 {
			b.note += ", and the stuck one is " + identify(b.stuck[0])
		}
	}
	b.note += untiedNote(f.queue)
	return b
}

// survived reports whether a channel is still there after its server was restarted. It is then not
// where its address says, as behind NAT, or the script does not stop it.
func survived(f *facts, h *hold) bool {
	return !slices.ContainsFunc(h.consumer.Servers, func(server string) bool { return !f.restartedSince(server, h.Born) })
}

// blameStranger is for a stuck channel whose address does not lead to its server. It may be on any
// server whose own consumers are not seen to be well.
func blameStranger(f *facts, stranger *hold, stuck []*hold) (servers []string, note string) {
	var well []string
	for _, h := range f.memory.Holds {
		switch isSurvivor := len(stranger.consumer.Servers) > 0; {
		case slices.Contains(stuck, h):
		case isSurvivor && h.Born > f.lastRestart(): // it came with the restart, so it is on the server that was restarted
			well = append(well, stranger.consumer.Servers...)
		default:
			well = append(well, h.consumer.Servers...)
		}
	}
	for _, c := range f.queue.Consumers {
		if c.Channel == nil {
			well = append(well, c.Servers...) // nothing speaks against it
		}
	}
	servers = without(f.Servers, well)
	untried := slices.DeleteFunc(slices.Clone(servers), func(server string) bool { return f.restartedSince(server, stranger.Born) })
	if len(untried) > 0 {
		servers = untried
	}
	note = "; " + identify(stranger.consumer) + " is none of the rule's servers"
	if len(stranger.consumer.Servers) > 0 {
		note = "; " + identify(stranger.consumer) + " is still there after the restart of " + list(stranger.consumer.Servers)
	}
	switch {
	case len(f.Servers) == 0:
		return nil, ""
	case len(servers) == 0:
		return nil, note + ", and the servers' own consumers are well"
	}
	return servers, note + ", so it may be on " + list(servers)
}

func without(servers, spared []string) []string {
	return slices.DeleteFunc(slices.Clone(servers), func(server string) bool { return slices.Contains(spared, server) })
}

func list(servers []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(servers))), ", ")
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
	return fmt.Sprintf("the consumer on %s holds %d and has acknowledged none for %s", Where(h.consumer), h.Held, text.About(f.now.since(h.Still)))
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
	note := fmt.Sprintf("; %d are held and cannot be tied to a consumer", held)
	if len(q.Consumers) > 0 && !slices.ContainsFunc(q.Consumers, func(c reading.Consumer) bool { return c.Channel != nil || c.Uncounted }) {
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
