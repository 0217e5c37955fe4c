package decide

import (
	"errors"
	"testing"
	"time"

	"protect/protect/reading"
)

// The scenarios here come in pairs: one that must be left alone, and the nearest that must not.

const matched = "[[rule]]\nmatch = '.+'\nscript = 'q.sh'\n"

func hang(i int) func(*world) { return func(w *world) { w.q.consumers[i].rate = 0 } }

func dropped(i int) func(*world) { return func(w *world) { w.q.drop(w.q.consumers[i]) } }

func expire(n int64) func(*world) { return func(w *world) { w.q.ready = max(0, w.q.ready-n) } }

func declared(key string, value any) func(*world) { return func(w *world) { w.q.extra[key] = value } }

func noCounters(w *world) { w.vhost.NoCounters = true }

// inTurn does one step each minute, round and round.
func inTurn(steps ...func(*world)) func(*world) {
	minute := -1
	return func(w *world) {
		minute++
		steps[minute%len(steps)](w)
	}
}

func TestWhatIsWork(t *testing.T) {
	rejecter := consumer{server: "A", rate: 30, prefetch: 20, rejects: true}
	greedy := consumer{server: "A", rate: 10, prefetch: unlimited, rejects: true}
	loop := consumer{server: "A", prefetch: 20, requeues: true}
	freshOnes := func(w *world) { // five that were requeued have expired, and five new ones take their place
		w.q.publish(5)
		w.q.deliver(w.q.consumers[0], "deliver", 5)
	}
	// The counters of deliveries are read before a burst, and the depth after it.
	skewed := inTurn(
		func(w *world) { w.q.count("publish", 100); w.q.consumers[0].held += 100 },
		func(w *world) { w.q.countFor(w.q.consumers[0], "deliver_get", 100) })
	runAll(t, []scenario{
		{name: "rejects without requeue, draining", setup: with(600, rejecter), want: "0 backlog, 19 -backlog", says: "the consumer is working"},
		{name: "rejects without requeue, slower than its publisher", setup: with(0, rejecter), every: traffic(50), want: "0 backlog, 15 lagging"},
		{name: "the same with unlimited prefetch", rule: "for = '3m'", setup: with(0, greedy), every: traffic(50), want: "0 backlog, 17 lagging"},
		{name: "rejects beside one that acknowledges", setup: with(3000, rejecter, *worker("B", 30)), want: "0 backlog"},
		{name: "a requeue loop", setup: with(100, loop), want: "0 backlog, 2 stalled [A] [B], 3 -stalled", says: "likely a poison message"},
		{name: "a requeue loop that a TTL feeds", setup: with(100, loop), every: freshOnes, minutes: 3, want: "0 backlog, 2 stalled [A] [B]"},
		{name: "a requeue loop beside one that works", setup: with(0, loop, fast("B")), every: traffic(50), want: "0 backlog, 2 stalled [A], 3 -stalled", says: "poison"},
		{name: "hung with unlimited prefetch", setup: with(0, consumer{server: "A", prefetch: unlimited}), every: traffic(50), want: "0 backlog, 2 stalled [A] [B], 3 -stalled"},
		{name: "the same, with the numbers sampled apart", setup: with(0, consumer{server: "A", prefetch: unlimited}), every: skewed, minutes: 4, want: "0 backlog, 3 stalled [A] [B]"},
		{name: "hung holding 30 of a prefetch of 250", setup: with(30, consumer{server: "A", prefetch: 250}), want: "0 backlog, 2 stalled [A] [B], 3 -stalled"},
		{name: "hung while expiry shrinks the queue", setup: with(900, hung("A")), every: expire(100), want: "0 backlog, 2 stalled [A] [B], 3 -stalled"},
		{name: "a rule's own progress leaves rejects out", rule: `progress = ".message_stats.ack"`, setup: with(600, rejecter), minutes: 3, want: "0 backlog, 2 stalled [A] [B]"},
	})
}

func TestTwoWaysToWriteProgressGiveOneVerdict(t *testing.T) {
	for _, progress := range []string{
		".message_stats.ack", "(.message_stats // {}).ack", ".message_stats | .ack // 0", `.["message_stats"]["ack"] * 2`,
		`getpath(["message_stats", "ack"]) // 0`, ". as $q | $q.message_stats.ack // 0",
	} {
		t.Run(progress, scenario{
			rule: "progress = '" + progress + "'", setup: with(0, fast("A"), hung("B")), every: traffic(50), want: "0 backlog, 2 stalled [B], 3 -stalled",
		}.run)
	}
	t.Run("one that is not about consumers blames no single one", scenario{
		rule: "progress = '.message_stats.publish - .messages'", setup: with(0, fast("A"), hung("B")), every: traffic(50), minutes: 14, want: "0 backlog",
	}.run)
}

func TestWorkThatCannotBeSeen(t *testing.T) {
	mqtt := consumer{server: "A", rate: 10, prefetch: 10, uncounted: true}
	amqp10 := consumer{server: "A", rate: 10, prefetch: 10, uncounted: true, session: true}
	runAll(t, []scenario{
		{name: "an MQTT consumer that drains", setup: with(200, mqtt), want: "0 backlog, 18 -backlog"},
		{name: "an MQTT consumer slower than its publisher", setup: with(0, mqtt), every: traffic(50), want: "0 backlog, 2 lagging", says: "does not count the work"},
		{name: "an MQTT consumer that has gone", setup: with(0, mqtt), every: traffic(50), at: acts{4: dropped(0)}, minutes: 7, want: "0 backlog, 2 lagging, 6 -lagging stalled [A] [B]"},
		{
			name: "a consumer that crashes too fast for the broker to show its details", setup: with(100, consumer{server: "A", uncounted: true}), minutes: 4,
			every: func(w *world) { w.q.count("deliver_get", 40); w.q.count("redeliver", 40) }, want: "0 backlog, 3 stalled [A] [B]", says: "poison",
		},
		{name: "an AMQP 1.0 consumer slower than its publisher", setup: with(0, amqp10), every: traffic(50), want: "0 backlog, 15 lagging", says: "the consumer is working"},
		{name: "an AMQP 1.0 consumer whose session shows a hang", setup: with(0, amqp10), every: traffic(50), at: acts{4: hang(0)}, minutes: 6, want: "0 backlog, 5 stalled [A] [B]"},
		{name: "a slow consumer on a broker without counters", setup: both(with(0, *worker("A", 10)), noCounters), every: traffic(50), want: "0 backlog, 2 lagging", says: "keeps no counters"},
		{
			name: "the same with a progress of the rule's own", rule: `progress = "0 - .messages_ready"`, setup: both(with(100, hung("A")), noCounters),
			minutes: 3, want: "0 backlog, 2 stalled [A] [B]",
		},
	})
}

func TestCelery(t *testing.T) {
	celery := func(server string, rate, later int64) consumer {
		return consumer{server: server, rate: rate, prefetch: 16, later: later, celery: true, shares: server}
	}
	const twoQueues = "[[rule]]\nmatch = 'q|r'\nscript = 'worker.sh'\n"
	onBoth := func(consumers ...consumer) func(*world) {
		return func(w *world) {
			with(0, consumers...)(w)
			for _, c := range consumers {
				w.queue("r").consumers = append(w.queue("r").consumers, &c)
			}
		}
	}
	holdsOnlyR := both(onBoth(celery("A", 100, 0), celery("B", 0, 0)), func(w *world) { w.q.consumers[1].prefetch = 0 })
	toR := func(n int64) func(*world) { return func(w *world) { w.queue("r").publish(n) } }
	// Tasks that are due later leave room, so the broker shares new ones out to both.
	roundRobin := func(w *world) {
		w.q.publish(20)
		w.q.consumers[0].held += w.q.deliver(w.q.consumers[0], "deliver", 10)
	}
	runAll(t, []scenario{
		{name: "holds tasks that are due later", setup: with(30, celery("A", 100, 30)), minutes: 90, want: "0 backlog", says: "may be due later"},
		{name: "the same beside an idle worker", setup: with(30, celery("A", 100, 30), celery("B", 100, 0)), minutes: 90, want: "0 backlog"},
		{name: "the same while both are given more", setup: with(30, celery("A", 100, 30), celery("B", 100, 0)), at: acts{9: roundRobin}, want: "0 backlog"},
		{
			name: "the same worker hung, with tasks ready", setup: with(30, celery("A", 100, 30)), at: acts{9: both(hang(0), traffic(50))},
			want: "0 backlog, 11 stalled [A] [B], 12 -stalled",
		},
		{name: "another client that holds them is hung", setup: with(30, consumer{server: "A", prefetch: 250}), minutes: 3, want: "0 backlog, 2 stalled [A] [B]"},
		{
			name: "one of two workers with -Q q,r hung", rules: twoQueues, setup: onBoth(celery("A", 100, 0), celery("B", 0, 0)), every: both(traffic(50), toR(50)),
			want: "0 backlog backlog@r, 2 stalled stalled@r [B], 3 -stalled -stalled@r",
		},
		{
			name: "it is the fault of the queue whose messages it holds", rules: twoQueues, setup: holdsOnlyR, every: both(traffic(50), toR(50)),
			at: acts{1: traffic(70)}, minutes: 4, want: "0 backlog@r, 1 backlog, 2 -backlog, 3 stalled@r [B]@r",
		},
		{
			name: "a person is told where that cannot be told", rules: twoQueues, setup: holdsOnlyR, every: both(traffic(150), toR(50)),
			want: "0 backlog backlog@r, 15 lagging lagging@r", says: "the consumer on B holds 16 and has acknowledged none for 15m, but it shares its channel",
		},
		{
			name: "a worker that is busy with its other queue", rules: twoQueues, setup: both(onBoth(celery("A", 10, 0)), hang(0), traffic(50)), every: toR(10),
			minutes: 14, want: "0 backlog",
		},
	})
}

func TestWhoIsAtFault(t *testing.T) {
	perJob := func(server string) consumer { return consumer{server: server, rate: 20, prefetch: 1, perJob: true} }
	stranger := consumer{server: "elsewhere", prefetch: 20}
	behindA := func(c consumer) consumer { c.address = "A"; return c }
	steady := with(0, fast("A"), consumer{server: "B", rate: 1000, prefetch: 1})
	runAll(t, []scenario{
		{name: "workers that open a channel for each job", setup: with(1000, perJob("A"), perJob("B")), want: "0 backlog, 24 -backlog"},
		{name: "one such beside a steady worker", setup: with(1000, perJob("A"), *worker("B", 20)), want: "0 backlog, 24 -backlog"},
		{
			name: "a queue that is counted seconds before its channels ends no stall", setup: with(0, fast("A"), fast("B"), stranger), every: traffic(50),
			at: acts{5: func(w *world) {
				w.now = w.now.Add(-55 * time.Second)
				w.q.count("ack", 50)
			}},
			minutes: 6, want: "0 backlog, 2 stalled",
		},
		{name: "a steady worker hung beside one such", setup: with(1000, perJob("A"), *worker("B", 20)), at: acts{5: hang(1)}, minutes: 7, want: "0 backlog, 6 stalled [B]"},
		{
			name: "two working servers beside someone else's stuck client", setup: with(0, fast("A"), fast("B"), stranger), every: traffic(50),
			want: "0 backlog, 2 stalled", says: "10.0.0.9 is none of the rule's servers, and the servers' own consumers are well",
		},
		{name: "two idle servers beside it", setup: with(20, fast("A"), fast("B"), stranger), want: "0 backlog, 2 stalled", says: "the stuck one is 10.0.0.9"},
		{
			name: "hung behind NAT, where the first restart hits the wrong server", setup: with(0, fast("A"), behindA(hung("B"))), every: traffic(50),
			want: "0 backlog, 2 stalled [A], 4 [B], 5 -stalled", says: "is still there after the restart of A, so it may be on B",
		},
		{
			name: "two addresses are swapped", setup: with(0, consumer{server: "A", address: "B", rate: 1000, prefetch: 20}, behindA(hung("B"))), every: traffic(50),
			want: "0 backlog, 2 stalled [A], 4 [B], 5 -stalled",
		},
		{
			name: "a script that does not stop the hung one is no reason to restart the other", every: traffic(50), minutes: 9,
			setup: with(0, fast("A"), consumer{server: "B", prefetch: 20, immortal: true}), want: "0 backlog, 2 stalled [B], 4 [B], 8 [B]",
		},
		{
			name: "one of two frozen, and dropped for missed heartbeats", setup: steady, every: traffic(5), at: acts{40: hang(1), 42: dropped(1)}, minutes: 50,
			want: "44 stalled [B], 45 -stalled", says: "B had a consumer for 42m and has had none for 2m",
		},
		{
			name: "it freezes again soon after its restart", setup: steady, at: acts{40: dropped(1), 50: dropped(1)}, minutes: 60,
			want: "42 stalled [B], 43 -stalled, 52 stalled [B], 53 -stalled",
		},
		{name: "a consumer that is away for one pass", setup: steady, at: acts{40: dropped(1), 41: with(0, fast("B"))}, minutes: 50},
		{name: "a worker that comes and goes", setup: steady, at: acts{20: dropped(1), 30: with(0, fast("B")), 55: dropped(1)}, minutes: 90},
		{name: "one of two that cannot be tied to servers goes", setup: with(0, fast("x"), fast("y")), at: acts{40: dropped(1)}, minutes: 50},
		{name: "both go", setup: with(0, fast("x"), fast("y")), at: acts{40: both(dropped(1), dropped(0))}, minutes: 43, want: "42 stalled [A] [B]"},
		{name: "a server's address changes", setup: steady, at: acts{40: func(w *world) { w.q.consumers[1].address = "new" }}, minutes: 50},
		{
			name: "a consumer that stays away is given up after a day", rule: "restart = false\ncooldown = '2d'", setup: steady, at: acts{40: dropped(1)}, minutes: 1500,
			want: "42 stalled would_restart, 1480 -stalled", says: "no longer expected",
		},
		{
			name: "held messages that cannot be tied to anyone", setup: both(with(0, fast("A"), hung("B")), func(w *world) { w.noTag = true }), every: traffic(50),
			want: "0 backlog, 15 lagging", says: "20 are held and cannot be tied to a consumer unless the broker user has the monitoring tag",
		},
	})
}

func TestWhatDoesNotWait(t *testing.T) {
	deadLetters := func(w *world) { w.q.dead = 30 }
	delay := declared("arguments", reading.Object{"x-message-ttl": 30000.0, "x-dead-letter-exchange": "work"})
	byPolicy := declared("effective_policy_definition", reading.Object{"message-ttl": 30000.0, "dead-letter-exchange": "work"})
	onlyDeadLettering := declared("arguments", reading.Object{"x-dead-letter-exchange": "work"})
	passThrough := func(w *world) { w.q.publish(60); w.q.ready = 30 }
	inFlight := func(w *world) {
		c := w.q.consumers[0]
		w.q.publish(c.rate + 50 - c.held)
	}
	remove := func(w *world) { delete(w.queues, "q"); w.queue("other") }
	members := func(online ...any) func(*world) {
		return both(with(25), declared("type", "quorum"), declared("members", []any{"a", "b", "c"}), declared("online", online))
	}
	rising := func(w *world) { w.q.publish(map[bool]int64{true: 200}[w.now.Minute() < 20]) }
	runAll(t, []scenario{
		{name: "an idle consumer beside stuck dead letters", setup: both(with(0, fast("A")), deadLetters), minutes: 60, says: "dead letters"},
		{name: "the same under a when of the rule's own", rule: "when = '.messages >= 5'", setup: both(with(0, fast("A")), deadLetters), minutes: 60},
		{name: "a hung consumer beside them", setup: both(with(15, hung("A")), deadLetters), want: "0 backlog, 2 stalled [A] [B], 3 -stalled"},
		{name: "a stream under a when of the rule's own", rule: "when = '.messages >= 5'", setup: both(with(5000), declared("type", "stream"))},
		{name: "a delay queue under a match", rules: matched, setup: delay, every: passThrough, minutes: 60, says: "delay queue"},
		{name: "a delay queue by policy", rules: matched, setup: byPolicy, every: passThrough},
		{name: "a delay queue whose messages have the TTL", rules: matched, setup: onlyDeadLettering, every: passThrough},
		{name: "a queue that only dead-letters", rules: matched, setup: onlyDeadLettering, every: traffic(60), minutes: 3, want: "0 backlog, 2 stalled [A] [B]"},
		{name: "such a queue that a rule names", setup: delay, every: passThrough, minutes: 3, want: "0 backlog, 2 stalled [A] [B]"},
		{
			name: "such a queue that had a consumer before the broker restarted", rules: matched, setup: both(delay, with(0, fast("A"))), every: passThrough,
			at: acts{2: both(dropped(0), (*world).restartBroker)}, minutes: 5, want: "2 backlog, 4 stalled [A] [B]",
		},
		{name: "a queue with x-expires goes", rules: matched, setup: declared("arguments", reading.Object{"x-expires": 60000.0}), at: acts{5: remove}},
		{name: "a queue without it goes", rules: matched, at: acts{5: remove}, want: "5 missing"},
		{name: "a quorum queue without a majority", setup: members("a"), want: "0 unknown", says: "1 of the queue's 3 members"},
		{name: "one with a majority", setup: members("a", "b"), minutes: 3, want: "0 backlog, 2 stalled [A] [B]"},
		{name: "50 messages in flight", setup: with(0, consumer{server: "A", rate: 1000, prefetch: 50}), every: inFlight, minutes: 60, want: "0 backlog"},
		{name: "50 slow tasks in flight", setup: with(0, consumer{server: "A", rate: 5, prefetch: 50}), every: inFlight, minutes: 60, want: "0 backlog"},
		{
			name: "a burst that clears as it always does", setup: with(0, *worker("A", 100)), every: rising, minutes: 180,
			want: "0 backlog, 15 lagging, 38 -lagging backlog, 39 -backlog, 60 backlog, 99 -backlog, 120 backlog, 159 -backlog",
		},
	})
}

func TestFailedReadings(t *testing.T) {
	up, down := brokerFails(false), brokerFails(true)
	series := func(name string) func(*world) { return func(w *world) { w.q.series = name } }
	fault := func(err error) func(*world) { return func(w *world) { w.vhost.Fault = err } }
	runAll(t, []scenario{
		{
			name: "hung while every third reading fails", setup: with(100, hung("A")), every: inTurn(up, down, up), minutes: 4,
			want: "0 backlog, 1 unknown@main, 2 stalled -unknown@main [A] [B], 3 -stalled",
		},
		{
			name: "after a long gap, consumers get one more reading", setup: with(100), at: acts{1: down, 9: up}, minutes: 11,
			want: "0 backlog, 1 unknown@main, 9 -unknown@main, 10 stalled [A] [B]",
		},
		{
			name: "and they use it", setup: with(100), at: acts{1: down, 9: up, 10: with(0, fast("A"))}, minutes: 11,
			want: "0 backlog, 1 unknown@main, 9 -unknown@main, 10 -backlog",
		},
		{
			name: "counters of another source are not compared, and hide no hang", setup: with(100, hung("A")), every: inTurn(series("a"), series("b"), series("a")),
			minutes: 3, want: "0 backlog, 2 stalled [A] [B]",
		},
		{name: "the source changes for good", setup: with(100, hung("A")), at: acts{1: series("b")}, minutes: 6, want: "0 backlog, 5 stalled [A] [B]"},
		{
			name: "a source that the reading can do without fails", at: acts{1: fault(errors.New("the port is closed")), 9: fault(nil)}, minutes: 10,
			want: "1 unknown@main unknown@up, 9 -unknown@main -unknown@up", says: "the port is closed",
		},
	})
}

func TestABrokerThatFailsOftenIsOneAlert(t *testing.T) {
	w := newWorld(t, header+matched)
	var told []string
	for minute := range 90 {
		w.down["main"] = minute < 60 && minute%3 == 0
		for _, alert := range w.minute().Alerts {
			told = append(told, briefAt(minute, alert.Event))
		}
	}
	wantList(t, told, "9 unknown@main, 73 -unknown@main")
}
