//go:build unix

package e2e

import (
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/journal"
)

const (
	// The broker's statistics move every 5 s, so these are as short as they can safely be.
	stallAfter, silenceAfter = 15 * time.Second, 20 * time.Second

	silence = `silent_after = "20s"` + "\n"
	tick    = 200 * time.Millisecond
)

// story is a queue with real clients, and what protect must log about it.
type story struct {
	name     string
	since    string // the first broker version that can play it
	rule     string
	args     amqp.Table
	play     func(*actor)
	restarts string         // the servers, or nothing
	logs     []journal.Kind // besides backlog, unknown and restarts
}

var stalled, silent = []journal.Kind{journal.Stalled}, []journal.Kind{journal.Silent}

func stories(now time.Time) []story {
	return []story{
		{name: "no-consumer", play: func(a *actor) { a.publish(25) }, restarts: "AB", logs: stalled},
		{name: "all-hung", play: func(a *actor) { a.hang(serverA).hang(serverB).publish(100) }, restarts: "AB", logs: stalled},
		{name: "one-of-two-hung", play: func(a *actor) { a.hang(serverB).publish(20).work(serverA, 0).keepPublishing() }, restarts: "B", logs: stalled},
		{name: "requeue-loop", restarts: "AB", logs: stalled, play: func(a *actor) {
			a.publish(500).consume(serverA, 1, false, func(d amqp.Delivery) { time.Sleep(tick); _ = d.Reject(true) })
		}},
		{name: "hung-under-ttl", args: amqp.Table{"x-message-ttl": 4000}, play: func(a *actor) { a.hang(serverA).publish(20).keepPublishing() }, restarts: "AB", logs: stalled},
		{name: "hung-under-max-length", args: amqp.Table{"x-max-length": 15}, play: func(a *actor) { a.hang(serverA).publish(40).keepPublishing() }, restarts: "AB", logs: stalled},
		{name: "single-active-hung", since: "3.8", args: amqp.Table{"x-single-active-consumer": true}, play: func(a *actor) { a.hang(serverA).work(serverB, 0).publish(100) }, restarts: "A", logs: stalled},

		{name: "burst", play: func(a *actor) { a.publish(1000).work(serverA, 2*tick).work(serverB, 2*tick) }},
		{name: "slow", rule: `lagging_after = "24s"`, play: func(a *actor) { a.publish(20).work(serverA, 5*tick).keepPublishing() }, logs: []journal.Kind{journal.Lagging}},
		{name: "poller", play: func(a *actor) {
			channel := a.publish(1000).rabbit.Channel(serverA, "/")
			go func() {
				for err := error(nil); err == nil; time.Sleep(2 * tick) {
					_, _, err = channel.Get(a.name, true)
				}
			}()
		}},
		{name: "batch-acks", play: func(a *actor) {
			a.publish(1000).work(serverB, 2*tick).consume(serverA, 40, false, func(d amqp.Delivery) {
				if time.Sleep(tick); d.DeliveryTag%20 == 0 {
					_ = d.Ack(true)
				}
			})
		}},
		{name: "standby", since: "3.8", args: amqp.Table{"x-single-active-consumer": true}, play: func(a *actor) { a.work(serverA, tick).work(serverB, tick).publish(1000) }},
		{name: "paused", play: func(a *actor) { a.publish(25) }},
		{name: "stream", since: "3.9", args: amqp.Table{"x-queue-type": "stream"}, play: func(a *actor) { a.publish(25) }},

		{name: "publisher-stopped", rule: silence, play: func(a *actor) { a.work(serverA, 0).publish(5) }, logs: silent},
		{name: "never-used", rule: silence, play: func(*actor) {}, logs: silent},
		{name: "old-backlog", rule: silence, play: func(a *actor) { a.publish(1000).work(serverA, tick) }, logs: silent},
		{name: "auto-ack", rule: silence, play: func(a *actor) { a.consume(serverA, 0, true, func(amqp.Delivery) {}).keepPublishing() }},
		{name: "dead-lettered", rule: silence, play: func(a *actor) {
			a.work(serverA, 0)
			declare(a.t, a.rabbit, "/", a.name+".source", amqp.Table{"x-message-ttl": 10, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": a.name}).keepPublishing()
		}},
		{name: "shovelled", rule: silence + `upstream = { queue = "NAME.source" }` + "\nforward_within = '15s'", play: func(a *actor) {
			declare(a.t, a.work(serverA, 0).rabbit, "/", a.name+".source").keepPublishing()
			a.rabbit.API("PUT", "parameters/shovel/%2f/"+a.name,
				fmt.Sprintf(`{"value":{"src-uri":"amqp://","src-queue":"%s.source","dest-uri":"amqp://","dest-queue":"%[1]s"}}`, a.name))
		}},
		{name: "unforwarded", rule: `upstream = { queue = "NAME.source" }` + "\nforward_within = '15s'", logs: []journal.Kind{journal.Unforwarded}, play: func(a *actor) {
			declare(a.t, a.rabbit, "/", a.name+".source").work(serverA, 0).keepPublishing()
		}},
		{name: "outside-hours", rule: silence + fmt.Sprintf(`hours = ["%s-%s"]`, now.Add(2*time.Hour).Format("15:04"), now.Add(-2*time.Hour).Format("15:04")), play: func(*actor) {}},
		{name: "outside-dates", rule: silence + fmt.Sprintf(`dates = ["%s..%s"]`, now.AddDate(0, 0, 2).Format("01-02"), now.AddDate(0, 0, -2).Format("01-02")), play: func(*actor) {}},
	}
}
