package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"protect/protect/journal"
	"protect/protect/rules"
)

// plan is what a pass does about its stalls.
type plan struct {
	restarts []Restart
	trials   []journal.Notice // of rules with restart = false
	held     []string         // why restarts must wait, for the `held` alert
}

// candidate is a program that stalled queues ask for.
type candidate struct {
	rules.Program
	real    bool // not a trial
	queues  []*queueCase
	sharers []rules.ID // all the queues that it serves
	last    Stamp      // when it was last tried
	turn    int        // among the candidates of its server
}

// plan chooses the restarts of this pass, and records them as tried.
func (r *round) plan(cases []*queueCase) (p plan) {
	var stalled []*queueCase
	for _, c := range cases {
		if c.memory.Open.firing(journal.Stalled) {
			stalled = append(stalled, c)
		}
	}
	r.forgetOldRestarts(len(stalled) > 0)
	candidates, outages := r.holdOutages(r.candidates(stalled, cases), stalled)
	p.held = outages
	overLimit := 0
	for _, c := range fairOrder(candidates) {
		switch {
		case !c.real:
			p.trials = append(p.trials, r.attempt(c, journal.WouldRestart, "log would_restart for").Notice)
		case len(p.restarts) < r.file.MaxRestarts:
			p.restarts = append(p.restarts, r.attempt(c, journal.Restart, "restart"))
		default:
			overLimit++
			c.holdBack("because of max_restarts")
		}
	}
	if overLimit > 0 {
		p.held = append(p.held, fmt.Sprintf("%d more to restart than max_restarts = %d allows in one pass", overLimit, r.file.MaxRestarts))
	}
	for _, c := range stalled {
		c.explainRestraint()
		if !c.attempted && len(c.stall.due) > 0 {
			c.memory.Owed = nil // its clock runs on, so it will ask again
		}
	}
	return p
}

// candidates lists the programs that are wanted and that no brake of their own stops.
func (r *round) candidates(stalled, cases []*queueCase) (list []*candidate) {
	var sharing map[string]*sharing // worked out only if a restart is wanted
	byProgram := map[string]*candidate{}
	for _, c := range stalled {
		servers := c.wanted()
		if len(servers) > 0 && sharing == nil {
			sharing = r.sharing(cases)
		}
		for _, program := range r.file.Programs(c.Watch) {
			if !slices.ContainsFunc(servers, func(server string) bool { return rules.Host(server) == rules.Host(program.Server) }) {
				continue
			}
			shared := sharing[r.file.Identity(program)]
			if b := r.brakeOn(c, program.Server, shared); b.why != "" {
				c.act("leave " + program.Server + " alone: " + b.why)
				c.restraint = cmp.Or(c.restraint, b.lasting)
				continue
			}
			key := programKey(r.file, program, c.Restart)
			if byProgram[key] == nil {
				byProgram[key] = &candidate{Program: program, real: c.Restart, sharers: shared.queues}
				list = append(list, byProgram[key])
			}
			wanted := byProgram[key]
			wanted.queues = append(wanted.queues, c)
			wanted.last = max(wanted.last, c.restarted[program.Server], c.memory.failureOn(program.Server).At)
		}
	}
	return list
}

// wanted lists the servers that a stalled queue wants restarted: those at fault now, and those that
// had to wait in an earlier pass and are still not seen to work.
func (c *queueCase) wanted() []string {
	if c.sight != seen || c.work.err != nil || c.work.undecided || c.pause != nil {
		return nil
	}
	owed := c.memory.Owed
	c.memory.Owed = nil
	for _, h := range c.memory.Holds {
		if h.last.done > 0 {
			owed = without(owed, h.consumer.Servers)
		}
	}
	switch {
	case len(c.stall.due) == 0:
		if len(owed) > 0 {
			c.action = ""
		}
		return owed
	case len(c.Servers) == 0:
		c.act("alert only: the rule has no servers")
	case c.stall.inAlarm:
		c.restraint = "it began during the alarm, so its consumers are probably blocked while they publish"
		c.act("restart nothing: " + c.restraint)
		return nil
	case len(c.stall.blame.servers) == 0:
		c.act("restart nothing: none of the rule's servers is at fault")
	}
	return slices.Concat(c.stall.blame.servers, owed)
}

// holdOutages lets a few of each outage's programs through, and says what it holds back. It takes
// them queue by queue, since only a queue that is restarted whole can show that restarts help.
func (r *round) holdOutages(all []*candidate, stalled []*queueCase) (free []*candidate, held []string) {
	type group struct {
		*outage
		real bool
	}
	probes, holding := map[group]int{}, map[*outage]bool{}
	slices.SortStableFunc(all, func(a, b *candidate) int { return cmp.Compare(a.last, b.last) })
	for _, c := range all {
		first := c.queues[0]
		o := r.memory.outageOf(first)
		switch {
		case slices.ContainsFunc(c.queues, func(q *queueCase) bool { return r.memory.outageOf(q) == nil }):
			free = append(free, c)
		case probes[group{o, c.real}] < probesAtOnce && o.waitLeft(r.now, max(first.Cooldown, first.For)) == 0:
			probes[group{o, c.real}]++
			free = append(free, c)
			if o.Probed != r.now {
				o.Probed = r.now
				o.Rounds++
			}
		default:
			holding[o] = holding[o] || c.real
			c.holdBack("because many queues stalled together")
		}
	}
	stalledIn := map[*outage]int{}
	for _, c := range stalled {
		if o := r.memory.outageOf(c); o != nil && c.Restart && len(c.Servers) > 0 {
			stalledIn[o]++
		}
	}
	for _, o := range r.memory.Outages {
		if holding[o] || stalledIn[o] > probesAtOnce && r.memory.General[""].firing(journal.Held) {
			held = append(held, describeOutage(stalledIn[o]))
		}
	}
	return free, held
}

// fairOrder gives every server a turn before any has a second. The list is least recently tried first.
func fairOrder(list []*candidate) []*candidate {
	turns := map[string]int{}
	for _, c := range list {
		c.turn = turns[rules.Host(c.Server)]
		turns[rules.Host(c.Server)]++
	}
	slices.SortStableFunc(list, func(a, b *candidate) int { return cmp.Compare(a.turn, b.turn) })
	return list
}

func (c *candidate) holdBack(why string) {
	for _, q := range c.queues {
		q.memory.Owed = append(q.memory.Owed, c.Server)
		q.act("hold " + c.Server + " back, " + why)
		q.restraint = cmp.Or(q.restraint, "it must wait, "+why)
	}
}

func (c *queueCase) act(what string) { c.action = strings.TrimPrefix(c.action+"; "+what, "; ") }

// explainRestraint adds to the alert of a stall why it is not restarted.
func (c *queueCase) explainRestraint() {
	if stall := c.found.find(journal.Stalled, ""); stall != nil && c.restraint != "" && !c.attempted {
		stall.Reason += "; not restarted: " + c.restraint
	}
}
