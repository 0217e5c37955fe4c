//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"protect/protect/journal"
)

// outage is 40 queues whose consumers hang at once, as when they lose their database.
type outage struct {
	*trial
	site   *site
	queues []*actor
}

func startOutage(tr *trial) outage {
	o := outage{trial: tr}
	first := tr.queue("q0")
	for i := range 40 {
		o.queues = append(o.queues, first.sibling(fmt.Sprint("q", i)).hang(serverA).publish(25))
	}
	for _, q := range o.queues {
		q.await("messages", 25)
		q.await("messages_unacknowledged", 20)
	}
	rule := fmt.Sprintf("[[rule]]\nmatch = '(?<name>.+)'\nservers = [%q]\n", tr.sshd.Server(serverA))
	o.site = tr.addSite(trialKeys + rule + fmt.Sprintf("command = 'touch %q/${name}.restart'", tr.dir))
	return o
}

// passUntil also plays the restarts: the old connection closes, and start opens the next.
func (o outage) passUntil(what string, start func(*actor), done func() bool) {
	o.Helper()
	o.trial.passUntil(what, func(*site) bool {
		for _, q := range o.queues {
			if os.Remove(filepath.Join(o.dir, q.name+".restart")) == nil {
				q.disconnect()
				start(q)
			}
		}
		return done()
	})
}

func (o outage) expectOneHeldAlert() {
	o.Helper()
	if held := o.site.logged(journal.Held); len(held) != 1 {
		o.Errorf("%d held alerts, want one", len(held))
	}
}

func outageThatRestartsCure(tr *trial) {
	o := startOutage(tr)
	recovered := func() bool {
		return !slices.ContainsFunc(o.queues, func(q *actor) bool {
			return !slices.ContainsFunc(o.site.events(q.name, journal.Resolved), func(e journal.Event) bool { return e.Of == journal.Stalled })
		})
	}
	o.passUntil("all 40 to recover", func(q *actor) { q.work(serverA, 0) }, recovered)
	o.expectOneHeldAlert()
	if first := o.site.rounds()[0]; len(first) != 3 {
		tr.Errorf("the first round restarted %d programs, want 3", len(first))
	}
	for _, q := range o.queues {
		o.site.expectLog(q.name, "A", journal.Stalled)
	}
}

func outageThatRestartsDoNotCure(tr *trial) {
	o := startOutage(tr)
	o.passUntil("two rounds", func(q *actor) { q.hang(serverA) }, func() bool { return len(o.site.rounds()) >= 2 })
	tr.passFor(2 * passEvery)
	o.expectOneHeldAlert()
	for i, round := range o.site.rounds() {
		if len(round) != 3 {
			tr.Errorf("round %d restarted %d programs, want 3", i+1, len(round))
		}
	}
	for _, q := range o.queues {
		if restarts := o.site.events(q.name, journal.Restart); len(restarts) > 1 {
			tr.Errorf("%s was restarted %d times while others had no turn", q.name, len(restarts))
		}
	}
}

// The broker blocks a worker that publishes its results. A consumer that hung before the alarm may
// be what filled the memory.
func memoryAlarm(tr *trial) {
	blocked := tr.queue("blocked").publish(3000)
	earlier := tr.queue("earlier").publish(100)
	tr.pika(serverA, blocked, "publish --prefetch 20 --each 0.1")
	tr.pika(serverA, earlier, hung)
	blocked.awaitAtLeast("message_stats.ack", 1)
	earlier.await("messages_unacknowledged", 20)
	s := tr.watchAll()
	tr.passFor(3 * passEvery)

	tr.rabbit.Ctl("set_vm_memory_high_watermark", "0.0000001")
	tr.awaitMemoryAlarm(tr.T)
	tr.passUntil("the stall", func(s *site) bool { return len(s.events("blocked", journal.Stalled)) > 0 })
	tr.passFor(2 * passEvery)
	if reason := s.events("blocked", journal.Stalled)[0].Reason; !strings.Contains(reason, "memory alarm") {
		tr.Errorf("the alert does not name the alarm: %s", reason)
	}
	if len(s.events("earlier", journal.Restart)) == 0 {
		tr.Error("the consumer that hung before the alarm was not restarted")
	}

	tr.rabbit.Ctl("set_vm_memory_high_watermark", "0.4")
	tr.passUntil("the recovery", func(s *site) bool { return len(s.events("blocked", journal.Resolved)) > 0 })
	s.expectLog("blocked", "", journal.Stalled)
}
