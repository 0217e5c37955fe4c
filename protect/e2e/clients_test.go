//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/journal"
	"protect/protect/testkit/lab"
)

// TestClients proves the verdicts with client libraries as people run them. Beside each consumer
// that must be left alone stands the nearest one that must be restarted.
func TestClients(t *testing.T) {
	t.Parallel()
	st := startStage(t)
	st.sideBySide(t, map[string]func(*trial){
		"rejects while draining":            rejectsWhileDraining,
		"rejects slower than its publisher": rejectsSlowerThanItsPublisher,
		"requeue loop":                      requeueLoop,
		"requeue loop fed by a TTL":         requeueLoopFedByTTL,

		"AMQP 1.0 slow":                slowAMQP10,
		"AMQP 1.0 hung":                hungAMQP10,
		"MQTT slow":                    slowMQTT,
		"MQTT hung":                    hungMQTT,
		"hung with unlimited prefetch": hungWithUnlimitedPrefetch,
		"hung holding 30 of 250":       hungBelowItsPrefetch,

		"Celery holds tasks due later and then hangs": celeryHoldsTasksDueLater,
		"Celery on two queues and one of two hangs":   oneOfTwoCeleryWorkersHangs,
		"kombu without Celery":                        kombuHangs,
		"kombu that may be Celery":                    kombuMayBeCelery,
		"a channel for each job":                      channelForEachJob,

		"a stuck stranger":  stuckStranger,
		"one of two frozen": oneOfTwoFrozen,
		"comes and goes":    comesAndGoes,
		"behind NAT":        hungBehindNAT,

		"stuck dead letters":             stuckDeadLetters,
		"hung while expiry shrinks":      hungWhileExpiryShrinks,
		"hung while some readings fail":  hungWhileReadingsFail,
		"delay queue":                    delayQueue,
		"expiring queues":                expiringQueues,
		"fifty in flight":                fiftyInFlight,
		"progress written another way":   progressWrittenAnotherWay,
		"200 exact rules and slow reads": exactRulesOnASlowBroker,

		"outage that restarts cure":        outageThatRestartsCure,
		"outage that restarts do not cure": outageThatRestartsDoNotCure,
	})
	// An alarm blocks every publisher on the broker, so it comes last.
	st.sideBySide(t, map[string]func(*trial){"memory alarm": memoryAlarm})
}

// A slow consumer takes twice as long for a message as keepPublishing does.
const (
	quick = "ack --prefetch 20"
	slow  = "ack --prefetch 20 --each 0.4"
	hung  = "hold --prefetch 20"
)

func rejectsWhileDraining(tr *trial) {
	q := tr.queue("q").publish(2000)
	tr.pika(serverA, q, "reject --prefetch 20 --each 0.2")
	q.awaitAtLeast("message_stats.deliver_get", 21)
	tr.watch(q)
	tr.expectLeftAlone()
}

func rejectsSlowerThanItsPublisher(tr *trial) {
	q := tr.queue("q").publish(50)
	tr.pika(serverA, q, "reject --prefetch 20 --each 0.4")
	q.keepPublishing()
	q.awaitAtLeast("message_stats.deliver_get", 21)
	tr.watch(q)
	tr.expectLeftAlone()
}

func requeueLoop(tr *trial) {
	q := tr.queue("q").publish(100)
	tr.pika(serverA, q, "requeue --prefetch 1 --each 0.1")
	q.awaitAtLeast("message_stats.redeliver", 1)
	tr.watch(q)
	tr.expectRestart("AB", journal.RequeueLoop)
}

func requeueLoopFedByTTL(tr *trial) {
	q := tr.queue("q", amqp.Table{"x-message-ttl": 20000})
	tr.pika(serverA, q, "requeue --prefetch 1 --each 0.05")
	q.keepPublishingEvery(time.Second)
	q.awaitAtLeast("messages", 15)
	tr.watch(q)
	tr.expectRestart("AB", journal.RequeueLoop)
}

func slowAMQP10(tr *trial) {
	q := tr.queue("q").publish(50)
	tr.proton(serverA, q, 2*tick)
	q.keepPublishing()
	q.await("consumers", 1)
	tr.watch(q)
	tr.expectLeftAlone(journal.Lagging)
}

func hungAMQP10(tr *trial) {
	q := tr.queue("q").publish(500)
	tr.proton(serverA, q, time.Hour)
	q.awaitAtLeast("messages_unacknowledged", 1)
	tr.watch(q)
	if onlyMetrics && atLeast(tr.rabbit.Version, "4.0") { // only the management API shows its session
		tr.passUntilLogged(journal.Lagging)
		tr.expectLeftAlone(journal.Lagging)
		return
	}
	tr.expectRestart("AB", journal.NoProgress)
}

func slowMQTT(tr *trial) {
	q := tr.mosquitto(serverA, 2*tick).publish(100)
	q.keepPublishing()
	q.awaitAtLeast("messages", 50)
	tr.watch(q)
	tr.expectLeftAlone(journal.Lagging)
}

func hungMQTT(tr *trial) {
	q := tr.mosquitto(serverA, time.Hour).publish(200)
	q.awaitAtLeast("messages", 50)
	tr.watch(q)
	if atLeast(tr.rabbit.Version, "3.12") { // MQTT has raised no counter since
		tr.passUntilLogged(journal.Lagging)
		tr.expectLeftAlone(journal.Lagging)
		return
	}
	tr.expectRestart("AB", journal.NoProgress)
}

// Its deliveries go on rising, as those of a consumer that rejects do.
func hungWithUnlimitedPrefetch(tr *trial) {
	q := tr.queue("q").publish(20)
	tr.pika(serverA, q, "hold")
	q.keepPublishing()
	q.awaitAtLeast("messages_unacknowledged", 20)
	tr.watch(q)
	tr.expectRestart("AB", journal.NoProgress)
}

// Nothing is ready, as with a Celery worker that holds tasks due later. 250 is Spring AMQP's default.
func hungBelowItsPrefetch(tr *trial) {
	q := tr.queue("q").publish(30)
	tr.pika(serverA, q, "hold --prefetch 250")
	q.await("messages_unacknowledged", 30)
	tr.watch(q)
	tr.expectRestart("AB", journal.NoProgress)
}

func celeryHoldsTasksDueLater(tr *trial) {
	q := tr.queue("celery")
	worker := tr.celery(serverA, "")
	tr.sendTasks("celery --count 30 --countdown 3600")
	q.await("messages_unacknowledged", 30)
	tr.watch(q)
	tr.expectLeftAlone()

	worker.hang()
	tr.sendTasks("celery --count 40")
	tr.expectRestart("AB", journal.NoProgress)
}

// Each worker has one channel for both queues.
func oneOfTwoCeleryWorkersHangs(tr *trial) {
	a, b := tr.queue("a"), tr.queue("b")
	tr.celery(serverA, "-Q a,b")
	second := tr.celery(serverB, "-Q a,b")
	tr.sendTasks("a b --count 1000 --each 1")
	for _, q := range []*actor{a, b} {
		q.await("consumers", 2)
		q.awaitAtLeast("message_stats.ack", 1)
	}
	tr.addSite(trialKeys + "[[rule]]\nqueue = 'a'\n[[rule]]\nqueue = 'b'")
	tr.watchAll()
	tr.expectLeftAlone()

	second.hang()
	tr.expectRestart("B", journal.StuckConsumer)
}

// It has no prefetch limit, so it always has room, as a Celery worker with tasks due later has.
func hungKombu(tr *trial) {
	q := tr.queue("q").publish(30)
	tr.kombu(serverA, q).hang()
	q.keepPublishing()
	q.awaitAtLeast("messages_unacknowledged", 30)
	tr.watch(q)
}

func kombuHangs(tr *trial) {
	hungKombu(tr)
	tr.expectRestart("AB", journal.NoProgress)
}

// A gevent worker without heartbeats and gossip differs from kombu only in that it declares this exchange.
func kombuMayBeCelery(tr *trial) {
	tr.rabbit.API("PUT", "exchanges/"+tr.vhost+"/celery.pidbox", `{"type":"fanout"}`)
	hungKombu(tr)
	tr.expectLeftAlone()
}

// Each of its channels has the same name, holds one message and has acknowledged none.
func channelForEachJob(tr *trial) {
	q := tr.queue("q").publish(2000)
	tr.pika(serverA, q, slow)
	tr.pika(serverB, q, "channel-for-each-job --prefetch 1 --each 14")
	q.await("consumers", 2)
	tr.watch(q)
	tr.expectLeftAlone()
}

func stuckStranger(tr *trial) {
	tr.needsAddresses()
	q := tr.queue("q").publish(3000)
	tr.pika(serverA, q, slow)
	tr.pika(serverB, q, slow)
	tr.pika(stranger, q, hung)
	q.await("messages_unacknowledged", 60)
	tr.watch(q)
	tr.passUntilLogged(journal.Stalled)
	tr.expectLeftAlone(journal.Stalled)
	for _, s := range tr.sites {
		if reason := s.logged(journal.Stalled)[0].Reason; !strings.Contains(reason, stranger) {
			tr.Errorf("the alert does not name the client: %s", reason)
		}
	}
}

// The broker drops the frozen one before `for` has passed, and its peer keeps the queue empty.
func oneOfTwoFrozen(tr *trial) {
	tr.needsAddresses()
	q := tr.queue("q")
	tr.pika(serverA, q, quick)
	second := tr.pikaAt(tr.amqpURL(serverB)+"?heartbeat=5", q, "ack --prefetch 1")
	q.keepPublishing()
	q.await("consumers", 2)
	tr.watch(q)
	tr.passFor(2 * passEvery)
	tr.skip(31 * time.Minute)
	tr.passFor(2 * passEvery)
	tr.expectOnly()

	second.freeze()
	q.await("consumers", 1)
	tr.expectRestart("B", journal.Vanished)
}

func comesAndGoes(tr *trial) {
	q := tr.queue("q")
	tr.pika(serverA, q, quick)
	q.keepPublishing()
	q.await("consumers", 1)
	tr.watch(q)
	for range 2 {
		visitor := tr.pika(serverB, q, quick)
		q.await("consumers", 2)
		tr.pass()
		tr.skip(10 * time.Minute)
		tr.pass()
		visitor.stop()
		q.await("consumers", 1)
		tr.pass()
		tr.skip(20 * time.Minute)
		tr.pass()
	}
	tr.expectLeftAlone()
}

// Server B reaches the broker through server A, so its hung consumer has A's address.
func hungBehindNAT(tr *trial) {
	tr.needsAddresses()
	q := tr.queue("q").publish(3000)
	tr.pika(serverA, q, slow)
	tr.pika(serverA, q, hung)
	q.await("messages_unacknowledged", 40)
	tr.watch(q)
	tr.expectRestart("A", journal.StuckConsumer)
	tr.passUntil("the second try", func(s *site) bool { return len(s.rounds()) > 1 })
	for _, s := range tr.sites {
		if got := serversOf(s.rounds()[1]); got != "B" {
			tr.Errorf("the second try restarted %s", got)
		}
	}
}

// The dead-letter exchange does not exist, so the queue keeps what its consumer rejected.
func stuckDeadLetters(tr *trial) {
	q := tr.queue("q", amqp.Table{
		"x-queue-type": "quorum", "x-overflow": "reject-publish",
		"x-dead-letter-exchange": "absent", "x-dead-letter-strategy": "at-least-once",
	}).publish(30)
	tr.pika(serverA, q, "reject --prefetch 20")
	if !onlyMetrics {
		q.await("messages_dlx", 30)
	}
	q.await("messages_unacknowledged", 0)
	q.await("messages", 30)
	tr.watch(q)
	tr.expectLeftAlone()
}

func hungWhileExpiryShrinks(tr *trial) {
	q := tr.queue("q")
	for i := range 2000 {
		lifetime := time.Duration(i) * tick
		lab.Must(tr, q.out.Publish("", q.name, false, false, amqp.Publishing{Expiration: fmt.Sprint(lifetime.Milliseconds())}))
	}
	tr.pika(serverA, q, hung)
	q.await("messages_unacknowledged", 20)
	tr.watch(q)
	tr.expectRestart("AB", journal.NoProgress)
}

func hungWhileReadingsFail(tr *trial) {
	q := tr.queue("q").publish(100)
	tr.pika(serverA, q, hung)
	q.await("messages_unacknowledged", 20)
	var passes atomic.Int64
	tr.url = tr.proxy(tr.T, func() bool { return passes.Load()%3 != 0 })
	tr.watch(q)
	for range 4 * trialFor / passEvery {
		passes.Add(1)
		tr.pass()
	}
	for _, s := range tr.sites {
		if len(s.logged(journal.Restart)) == 0 || len(s.events("", journal.Unknown)) == 0 {
			tr.Error("want a restart, and failed readings")
		}
	}
}

func delayQueue(tr *trial) {
	work := tr.queue("work")
	tr.pika(serverA, work, quick)
	retry := tr.queue("retry", amqp.Table{"x-message-ttl": 10000, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "work"})
	retry.keepPublishing()
	work.awaitAtLeast("message_stats.ack", 1)
	tr.watchAll()
	tr.expectLeftAlone()

	// The same queue without a dead-letter exchange is losing messages for want of a consumer.
	tr.queue("forgotten", amqp.Table{"x-message-ttl": 10000}).keepPublishing()
	tr.expectRestart("AB", journal.NoConsumer)
}

func expiringQueues(tr *trial) {
	expiring := tr.queue("expiring", amqp.Table{"x-expires": 30000}).work(serverA, 0)
	lasting := tr.queue("lasting")
	expiring.await("consumers", 1)
	lasting.await("messages", 0)
	s := tr.watchAll()
	s.until("2 ok", "run", "--dry-run")
	tr.passFor(2 * passEvery)

	expiring.disconnect()
	lab.Eventually(tr, patience, "the queue to expire", func() bool {
		return !strings.Contains(string(tr.rabbit.API("GET", "queues/"+tr.vhost+"?columns=name", "")), expiring.name)
	})
	tr.rabbit.API("DELETE", "queues/"+tr.vhost+"/lasting", "")
	tr.passUntilLogged(journal.Missing)
	tr.passFor(trialFor)
	s.expectLog("lasting", "", journal.Missing)
	s.expectLog("expiring", "")
}

func fiftyInFlight(tr *trial) {
	q := tr.queue("q").publish(50)
	tr.pika(serverA, q, "pipeline --prefetch 100")
	q.keepPublishingEvery(tick / 4)
	q.awaitAtLeast("message_stats.ack", 1)
	tr.watch(q, "lagging_after = '20s'")
	tr.expectLeftAlone()
}

// It also checks what a restart leaves for the morning after, and what its script is told.
func progressWrittenAnotherWay(tr *trial) {
	tr.needsAddresses()
	q := tr.queue("q").publish(3000)
	tr.pika(serverA, q, slow)
	tr.pika(serverB, q, hung)
	q.await("messages_unacknowledged", 40)
	tr.watch(q, "progress = '(.message_stats // {}).ack'",
		`command = 'echo "$PROTECT_QUEUE|$PROTECT_VHOST|$PROTECT_PEERS|$PROTECT_REASON"'`)
	tr.expectRestart("B", journal.StuckConsumer)
	for _, s := range tr.sites {
		restart := s.logged(journal.Restart)[0]
		if want := strings.Join([]string{"q", tr.vhost, serverB, restart.Reason}, "|"); restart.Output != want {
			tr.Errorf("the script was told %q, want %q", restart.Output, want)
		}
		if restart.Evidence == nil || len(restart.Evidence.Consumers) != 1 {
			tr.Fatalf("the evidence is %+v", restart.Evidence)
		}
		holder := restart.Evidence.Consumers[0]
		named := strings.HasPrefix(holder.Connection, serverB) && strings.Contains(holder.Client, "Pika")
		if !named || holder.Held == nil || *holder.Held != 20 {
			tr.Errorf("the evidence names %+v", holder)
		}
	}
}

func exactRulesOnASlowBroker(tr *trial) {
	rules := trialKeys
	first := tr.queue("q0")
	for i := range 200 {
		rules += fmt.Sprintf("[[rule]]\nqueue = %q\n", first.sibling(fmt.Sprint("q", i)).name)
	}
	tr.url = tr.proxy(tr.T, func() bool {
		time.Sleep(2 * time.Second)
		return true
	})
	tr.addSite(rules).until("200 ok", "run", "--dry-run")
}
