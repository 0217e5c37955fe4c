package decide

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"protect/protect/journal"
	"protect/protect/rules"
)

// Target is what a pause is about: the queues that Glob matches, or a server.
type Target struct {
	Glob   string `json:"glob,omitempty"` // * and ? are wildcards
	Server string `json:"server,omitempty"`
	Broker string `json:"broker,omitempty"` // with Glob; empty is any
	Vhost  string `json:"vhost,omitempty"`
}

// Everything is the target of `pause --all`.
var Everything = Target{Glob: "*"}

func (t Target) String() string {
	switch {
	case t == Everything:
		return "everything"
	case t.Server != "":
		return "server " + t.Server
	}
	text := t.Glob
	if t.Broker != "" {
		text += " on broker " + t.Broker
	}
	if t.Vhost != "" {
		text += " in vhost " + t.Vhost
	}
	return text
}

// Pause stops restarts, and for queues also alerts, until a time.
type Pause struct {
	Target
	Until   time.Time `json:"until"`
	Reason  string    `json:"reason,omitempty"`
	Resumed bool      `json:"resumed,omitempty"` // kept for the next pass, which restarts the stall clocks

	pattern *regexp.Regexp
}

// Covers reports whether the pause is about the queue.
func (p *Pause) Covers(id rules.ID) bool {
	if p.Glob == "" || p.Broker != "" && p.Broker != id.Broker || p.Vhost != "" && p.Vhost != id.Vhost {
		return false
	}
	if p.pattern == nil {
		quoted := regexp.QuoteMeta(strings.ToValidUTF8(p.Glob, "?"))
		p.pattern = regexp.MustCompile(`^(?s:` + strings.NewReplacer(`\\`, `\\`, `\*`, ".*", `\?`, ".").Replace(quoted) + `)$`)
	}
	return p.pattern.MatchString(id.Name)
}

func (p Pause) coversBroker(broker string) bool {
	return p.Target == Everything || p.Target == Target{Glob: "*", Broker: broker}
}

func (p Pause) coversServer(server string) bool {
	return p.Server != "" && rules.IsServer(p.Server, server)
}

func (p Pause) active(now time.Time) bool { return !p.Resumed && now.Before(p.Until) }

func (p Pause) event(kind journal.Kind, now time.Time, reason string) journal.Event {
	return journal.Event{
		Time: now.Truncate(time.Second), Event: kind, Reason: reason,
		Broker: p.Broker, Vhost: p.Vhost, Queue: p.Glob, Server: p.Server,
	}
}

// Paused lists the pauses in force.
func (m *Memory) Paused(now time.Time) []Pause {
	return slices.DeleteFunc(append([]Pause{}, m.Pauses...), func(p Pause) bool { return !p.active(now) })
}

// ServerPaused reports whether the server is left out of restarts.
func (m *Memory) ServerPaused(server string, now time.Time) bool {
	return slices.ContainsFunc(m.Pauses, func(p Pause) bool { return p.active(now) && p.coversServer(server) })
}

// Pause starts a pause, in place of any with the same target.
func (m *Memory) Pause(p Pause, now time.Time) journal.Event {
	m.Pauses = append(slices.DeleteFunc(m.Pauses, func(old Pause) bool { return old.Target == p.Target }), p)
	return p.event(journal.Paused, now, strings.TrimSuffix("until "+p.Until.Format(time.RFC3339)+": "+p.Reason, ": "))
}

// Resume ends the pause of that target; Everything ends them all.
func (m *Memory) Resume(target Target, now time.Time) (events []journal.Event) {
	for i, p := range m.Pauses {
		if p.active(now) && (target == Everything || target == p.Target || p.Server != "" && strings.EqualFold(p.Server, target.Server)) {
			m.Pauses[i].Resumed = true
			events = append(events, p.event(journal.Resumed, now, "by hand"))
		}
	}
	return events
}

// expirePauses forgets the pauses that have ended, and returns them.
func (m *Memory) expirePauses(now time.Time) (ended []Pause) {
	ended = slices.DeleteFunc(slices.Clone(m.Pauses), func(p Pause) bool { return p.active(now) })
	m.Pauses = m.Paused(now)
	return ended
}

func (r *round) pausesExpired() (events []journal.Event) {
	for _, p := range r.ended {
		if !p.Resumed {
			events = append(events, p.event(journal.Resumed, r.memory.Wall, "the pause expired"))
		}
	}
	return events
}

func (m *Memory) brokerPaused(broker string) bool {
	return slices.ContainsFunc(m.Pauses, func(p Pause) bool { return p.coversBroker(broker) })
}

func (m *Memory) pauseOf(id rules.ID) *Pause {
	for i := range m.Pauses {
		if m.Pauses[i].Covers(id) {
			return &m.Pauses[i]
		}
	}
	return nil
}

func (r *round) findResumed() {
	r.resumed = map[string]bool{}
	for i := range r.ended {
		for _, w := range r.watched {
			if r.ended[i].Covers(w.ID) {
				for _, p := range r.file.Programs(w) {
					r.resumed[r.file.Identity(p)] = true
				}
			}
		}
	}
}

// justResumed gives a program that comes back from maintenance a whole `for` to start, on
// every queue that it serves.
func (r *round) justResumed(w rules.Watch) bool {
	for i := range r.ended {
		if r.ended[i].Covers(w.ID) || slices.ContainsFunc(w.Servers, r.ended[i].coversServer) {
			return true
		}
	}
	resumed := func(p rules.Program) bool { return r.resumed[r.file.Identity(p)] }
	return len(r.resumed) > 0 && slices.ContainsFunc(r.file.Programs(w), resumed)
}
