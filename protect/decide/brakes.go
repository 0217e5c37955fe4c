package decide

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"protect/protect/journal"
	"protect/protect/reading"
	"protect/protect/rules"
	"protect/protect/text"
)

const longestBackOff = time.Hour

// backOff is the least time between restarts after tries that have not helped.
func backOff(cooldown time.Duration, tries int) time.Duration {
	wait := cooldown
	for ; tries > 1 && wait > 0 && wait < longestBackOff; tries-- {
		wait = min(2*wait, longestBackOff)
	}
	return wait
}

// backOffLeft is what is left of the queue's wait after its last try.
func (f *facts) backOffLeft() time.Duration {
	wait, since := backOff(f.Cooldown, f.memory.Tries), f.now.since(f.memory.Tried)
	if f.memory.Tried == 0 || met(since, wait) {
		return 0
	}
	return wait - since
}

// sharing is what all the queues of one program, stalled or not, say about restarting it.
type sharing struct {
	queues   []rules.ID
	cooldown time.Duration
	paused   string // the name of a paused queue
	inTask   string // the name of a queue that is in a pause no longer than is usual for it
	taskFrom Stamp
}

// sharing is by the identity of the program.
func (r *round) sharing(cases []*queueCase) map[string]*sharing {
	memories := make(map[rules.ID]*queueMemory, len(cases))
	for _, c := range cases {
		memories[c.ID] = c.memory
	}
	all := map[string]*sharing{}
	for _, w := range r.watched {
		for _, p := range r.file.Programs(w) {
			id := r.file.Identity(p)
			s := cmp.Or(all[id], &sharing{})
			all[id] = s
			s.queues = append(s.queues, w.ID)
			s.cooldown = max(s.cooldown, w.Cooldown)
			if r.memory.pauseOf(w.ID) != nil {
				s.paused = w.ID.Name
			}
			if m := cmp.Or(memories[w.ID], r.memory.Queues.get(w.ID)); w.AutoFor && m != nil && m.inUsualPause(r.now) {
				s.inTask, s.taskFrom = w.ID.Name, m.Work.Still
			}
		}
	}
	return all
}

func (m *queueMemory) inUsualPause(now Stamp) bool {
	return m.Work.Still != 0 && m.Work.Held > 0 && !met(now.since(m.Work.Still), m.Pace.known().usualLimit())
}

// brake is a reason not to restart a server now.
type brake struct {
	why     string
	lasting string // the same for the alert, unless it is only the usual wait between restarts
}

func lasting(server, why string) brake { return brake{why, server + ": " + why} }

func (r *round) brakeOn(c *queueCase, server string, shared *sharing) brake {
	m := c.memory
	last, failed := c.restarted[server], m.failureOn(server)
	leftOut := last < m.Tried && c.lastRestart() >= m.Tried // of the last try, so it may catch up
	switch {
	case r.memory.ServerPaused(server, r.wall):
		return lasting(server, "it is paused")
	case shared.paused != "":
		return lasting(server, "the same program serves "+shared.paused+", which is paused")
	case shared.inTask != "" && waitsBehind(c, shared.taskFrom):
		return lasting(server, "the same channel serves "+shared.inTask+", which may be in a long task")
	case failed.ranNothing() && !met(r.now.since(failed.At), shared.cooldown):
		return lasting(server, failed.Problem)
	case !leftOut && c.backOffLeft() > 0:
		tries, wait := text.Count(m.Tries, "restart"), text.About(c.backOffLeft())
		return brake{why: fmt.Sprintf("after %s without lasting effect, the next is in %s", tries, wait)}
	case last != 0 && !met(r.now.since(last), shared.cooldown):
		return brake{why: "its cooldown ends in " + text.About(shared.cooldown-r.now.since(last))}
	}
	return brake{}
}

// waitsBehind reports whether the queue's messages may only be waiting behind another queue's task,
// which began at that time: its stuck consumers share their channels, and both stopped together.
func waitsBehind(c *queueCase, task Stamp) bool {
	if !c.AutoFor || len(c.stall.due) == 0 || len(c.stall.blame.stuck) == 0 || task.since(c.stall.due[0].onset) > shortestPause {
		return false
	}
	return !slices.ContainsFunc(c.stall.blame.stuck, func(c reading.Consumer) bool { return c.Channel == nil || !c.Channel.Shared })
}

// failure is a restart that failed.
type failure struct {
	Server  string        `json:"server"`
	At      Stamp         `json:"at"`
	Cause   journal.Cause `json:"cause"`
	Problem string        `json:"problem"`
}

func (f failure) ranNothing() bool {
	return f.Cause == journal.Unreachable || f.Cause == journal.StillRunning
}

func (t *treatment) failureOn(server string) failure {
	for _, f := range t.Failed {
		if f.Server == server {
			return f
		}
	}
	return failure{}
}
