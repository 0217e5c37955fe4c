package decide

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"protect/protect/journal"
	"protect/protect/rules"
	"protect/protect/text"
)

const (
	longestBackOff = time.Hour
	longestMemory  = 7 * 24 * time.Hour // of a restart, while stalls wait for their turn
)

// Restart is a program to restart, with the notice that its result completes.
type Restart struct {
	rules.Program
	Notice journal.Notice
}

// candidate is a program that stalled queues ask for.
type candidate struct {
	rules.Program
	key    string
	queues []*judge
	last   Stamp
	turn   int // among the candidates of its server
}

// programKey keeps trials apart, so that a would_restart never delays a real restart.
func programKey(file *rules.File, p rules.Program, real bool) string {
	return fingerprint(12, file.Identity(p), fmt.Sprint(real))
}

// lastRestart is when any program of the queue was restarted, for it or for another queue.
func (j *judge) lastRestart() (last Stamp) {
	if len(j.round.memory.Programs) == 0 {
		return 0
	}
	for _, p := range j.round.file.Programs(j.Watch) {
		last = max(last, j.round.memory.Programs[programKey(j.round.file, p, j.Restart)])
	}
	return last
}

// backOff is the least time between restarts for a queue that tries have not helped.
func backOff(cooldown time.Duration, tries int) time.Duration {
	wait := cooldown
	for ; tries > 1 && wait > 0 && wait < longestBackOff; tries-- {
		wait = min(2*wait, longestBackOff)
	}
	return wait
}

// planRestarts chooses the restarts of this pass, and returns how many must wait.
func (r *round) planRestarts() (held int) {
	r.forgetOldRestarts()
	if len(r.stalls) == 0 {
		return 0
	}
	for _, c := range fairOrder(r.candidates()) {
		switch {
		case !c.queues[0].Restart:
			notice := r.attempt(c, journal.WouldRestart, "log would_restart for")
			r.Events, r.Alerts = append(r.Events, notice.Event), append(r.Alerts, notice)
		case len(r.Restarts) < r.file.MaxRestarts:
			r.Restarts = append(r.Restarts, Restart{c.Program, r.attempt(c, journal.Restart, "restart")})
		default:
			held++
			for _, j := range c.queues {
				j.act("hold " + c.Server + " back, because of max_restarts")
			}
		}
	}
	return held
}

func (j *judge) act(text string) { j.Action = strings.TrimPrefix(j.Action+"; "+text, "; ") }

// sharing is what all the queues of one program, stalled or not, say about restarting it.
type sharing struct {
	cooldown time.Duration
	paused   string // the name of a paused queue
}

func (r *round) sharing() map[string]sharing {
	all := map[string]sharing{}
	for _, w := range r.watched {
		for _, p := range r.file.Programs(w) {
			s := all[r.file.Identity(p)]
			if s.cooldown = max(s.cooldown, w.Cooldown); r.memory.pauseOf(w.ID) != nil {
				s.paused = w.ID.Name
			}
			all[r.file.Identity(p)] = s
		}
	}
	return all
}

func (r *round) candidates() (list []*candidate) {
	shared, byKey := r.sharing(), map[string]*candidate{}
	for _, j := range r.stalls {
		if len(j.Servers) == 0 {
			j.act("alert only: the rule has no servers")
			continue
		}
		for _, p := range r.file.Programs(j.Watch) {
			if !slices.Contains(j.culprits, p.Server) {
				continue
			}
			key := programKey(r.file, p, j.Restart)
			if why := j.mustWait(p, r.memory.Programs[key], shared[r.file.Identity(p)]); why != "" {
				j.act("leave " + p.Server + " alone: " + why)
				continue
			}
			if byKey[key] == nil {
				byKey[key] = &candidate{Program: p, key: key, last: r.memory.Programs[key]}
				list = append(list, byKey[key])
			}
			byKey[key].queues = append(byKey[key].queues, j)
		}
	}
	return list
}

// backingOff is what is left of the queue's wait after its last try.
func (j *judge) backingOff() time.Duration {
	if wait, since := backOff(j.Cooldown, j.m.Tries), j.round.now.since(j.m.Tried); j.m.Tried != 0 && !met(since, wait) {
		return wait - since
	}
	return 0
}

func (j *judge) mustWait(p rules.Program, last Stamp, s sharing) string {
	r := j.round
	switch since := r.now.since(last); {
	case r.memory.ServerPaused(p.Server, r.wall):
		return "it is paused"
	case s.paused != "":
		return "the same program serves " + s.paused + ", which is paused"
	case last >= j.m.Tried && j.backingOff() > 0: // a program that the last try left out may catch up
		return fmt.Sprintf("after %s without effect, the next is in %s", text.Count(j.m.Tries, "restart"), text.About(j.backingOff()))
	case last != 0 && !met(since, s.cooldown):
		return "its cooldown ends in " + text.About(s.cooldown-since)
	}
	return ""
}

// fairOrder gives every server a turn before any has a second, least recently tried first.
func fairOrder(list []*candidate) []*candidate {
	slices.SortStableFunc(list, func(a, b *candidate) int { return cmp.Compare(a.last, b.last) })
	turns := map[string]int{}
	for _, c := range list {
		c.turn = turns[rules.Host(c.Server)]
		turns[rules.Host(c.Server)]++
	}
	slices.SortStableFunc(list, func(a, b *candidate) int { return cmp.Compare(a.turn, b.turn) })
	return list
}

// attempt records a restart as tried, and returns its notice.
func (r *round) attempt(c *candidate, kind journal.Kind, verb string) journal.Notice {
	r.memory.Programs[c.key] = r.now
	first := c.queues[0]
	notice := journal.Notice{Event: r.event(first.subject(), kind, first.stallReason()), To: []string{}}
	notice.Server = c.Server
	for _, j := range c.queues {
		if j.m.Tried != r.now && j.backingOff() == 0 {
			j.m.Tried, j.m.Tries = r.now, j.m.Tries+1
		}
		j.act(verb + " " + c.Server)
		if j != first && j.ID.Place == first.ID.Place {
			notice.Shared = append(notice.Shared, j.ID.Name)
		}
		if notice.To != nil && j.Notify != nil {
			notice.To = slices.Compact(slices.Sorted(slices.Values(slices.Concat(notice.To, j.Notify))))
			notice.To = append([]string{}, notice.To...) // empty is nobody, and nil everybody
		} else {
			notice.To = nil
		}
	}
	return notice
}

func (j *judge) stallReason() string {
	return j.Findings[slices.IndexFunc(j.Findings, Finding{Kind: journal.Stalled}.same)].Reason
}

func (r *round) forgetOldRestarts() {
	keep := longestBackOff
	if slices.ContainsFunc(r.Reports, func(q *Report) bool { return slices.Contains(q.Raised, journal.Stalled) }) {
		keep = longestMemory
	}
	for _, rule := range r.file.Rules {
		keep = max(keep, rule.Cooldown, rule.For)
	}
	maps.DeleteFunc(r.memory.Programs, func(_ string, last Stamp) bool { return r.now.since(last) > keep })
}

// ByHand records restarts that a person asked for. They start the cooldown and the stall
// clock like any other, but wait for neither.
func ByHand(file *rules.File, memory *Memory, w rules.Watch, programs []rules.Program, now time.Time) (restarts []Restart) {
	memory.advance(now.In(file.Timezone))
	for _, p := range programs {
		memory.Programs[programKey(file, p, true)] = memory.Clock
		event := (&round{memory: memory}).event(subject{id: w.ID}, journal.Restart, "by hand")
		event.Server = p.Server
		restarts = append(restarts, Restart{p, journal.Notice{Event: event, To: w.Notify}})
	}
	return restarts
}
