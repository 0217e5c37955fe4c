//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"protect/protect/journal"
	"protect/protect/testkit/lab"
)

// TestBrokersThatKeepLess has brokers without counters, where only a falling depth shows work.
func TestBrokersThatKeepLess(t *testing.T) {
	t.Parallel()
	for _, conf := range []string{"management.rates_mode = none", "management_agent.disable_metrics_collector = true"} {
		t.Run(conf, func(t *testing.T) {
			t.Parallel()
			startStage(t, conf).sideBySide(t, map[string]func(*trial){
				"draining":                   uncountedDraining,
				"slower than its publisher":  uncountedSlow,
				"hung":                       uncountedHung,
				"hung with its own progress": uncountedHungWithOwnProgress,
				"silence":                    uncountedSilence,
				"210 busy queues":            manyUncountedBusyQueues,
				"no consumer": func(tr *trial) {
					uncountedWithoutConsumer(tr, strings.Contains(conf, "rates_mode"))
				},
			})
		})
	}
}

// awaitHeld waits until the consumer holds its prefetch. It asks the queue itself, because the
// statistics may be off.
func (tr *trial) awaitHeld() {
	lab.Eventually(tr, patience, "the consumer", func() bool {
		totals := tr.rabbit.API("GET", "queues/"+tr.vhost+"?disable_stats=true&enable_queue_totals=true", "")
		return strings.Contains(string(totals), `"messages_unacknowledged":20`)
	})
}

func uncountedDraining(tr *trial) {
	q := tr.queue("q").publish(3000)
	tr.pika(serverA, q, slow)
	tr.awaitHeld()
	tr.watch(q)
	tr.expectLeftAlone()
}

// From the broker, this consumer and the next look the same. A person is told of both.
func uncountedSlow(tr *trial) {
	q := tr.queue("q").publish(50)
	tr.pika(serverA, q, slow)
	q.keepPublishing()
	tr.awaitHeld()
	tr.watch(q)
	tr.expectLeftAlone(journal.Lagging)
}

func uncountedHung(tr *trial) {
	q := tr.queue("q").publish(50)
	tr.pika(serverA, q, hung)
	tr.awaitHeld()
	tr.watch(q)
	tr.expectLeftAlone(journal.Lagging)
	tr.passUntilLogged(journal.Lagging)
}

func uncountedHungWithOwnProgress(tr *trial) {
	q := tr.queue("q").publish(50)
	tr.pika(serverA, q, hung)
	tr.awaitHeld()
	tr.watch(q, "progress = '0 - .messages'")
	tr.expectRestart("AB", journal.NoProgress)
}

// Without its collector the broker does not say how many consumers a queue has.
func uncountedWithoutConsumer(tr *trial, countsConsumers bool) {
	q := tr.queue("q").publish(50)
	tr.watch(q)
	if countsConsumers {
		tr.expectRestart("AB", journal.NoConsumer)
		return
	}
	tr.passUntilLogged(journal.Lagging)
	tr.expectOnly(journal.Lagging)
}

func uncountedSilence(tr *trial) {
	q := tr.queue("q").work(serverA, 0)
	q.keepPublishing()
	tr.watch(q, "silent_after = '5s'")
	tr.passFor(trialFor)
	tr.expectOnly()
	tr.sites[0].until("cannot tell whether the queue is silent", "check", q.name)
}

// With so many, protect asks for all the consumers at once. A broker without its collector refuses that.
func manyUncountedBusyQueues(tr *trial) {
	first := tr.queue("q0")
	for i := range 210 {
		first.sibling(fmt.Sprint("q", i)).publish(11)
	}
	tr.watchAll().until("210 backlog", "run", "--dry-run")
}
