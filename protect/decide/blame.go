package decide

import (
	"cmp"
	"slices"
	"strings"

	"protect/protect/reading"
)

// blame is who is at fault for a stall.
type blame struct {
	stuck   []reading.Consumer
	servers []string // to restart
	note    string   // for the reason
}

func blameFor(f *facts, due []suspicion) blame {
	if due[0].hold == nil && due[0].seat == nil {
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
	isSurvivor := len(stranger.consumer.Servers) > 0
	for _, h := range f.memory.Holds {
		switch {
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
	if isSurvivor {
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
