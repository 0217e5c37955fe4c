//go:build unix

package e2e

import (
	"encoding/json"
	"maps"
	"math"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/testkit/lab"
)

// actor plays the publishers and consumers of one queue on a real broker. Their loops end
// with their connections.
type actor struct {
	t      testing.TB
	rabbit *lab.Rabbit
	vhost  string
	name   string

	out           *amqp.Channel
	exchange, key string // the way to the queue
	body          []byte
	consumers     []*amqp.Channel
}

// newActor is for a queue that somebody else declares.
func newActor(t testing.TB, rabbit *lab.Rabbit, vhost, name string) *actor {
	out := rabbit.Channel("127.0.0.1", vhost)
	return &actor{t: t, rabbit: rabbit, vhost: vhost, name: name, out: out, key: name, body: []byte("x")}
}

func declare(t testing.TB, rabbit *lab.Rabbit, vhost, name string, args ...amqp.Table) *actor {
	return newActor(t, rabbit, vhost, name).declare(args...)
}

// sibling declares another queue, which is published to over the same connection.
func (a *actor) sibling(name string) *actor {
	other := &actor{t: a.t, rabbit: a.rabbit, vhost: a.vhost, name: name, out: a.out, key: name, body: a.body}
	return other.declare()
}

func (a *actor) declare(args ...amqp.Table) *actor {
	all := amqp.Table{}
	for _, some := range args {
		maps.Copy(all, some)
	}
	_, err := a.out.QueueDeclare(a.name, true, false, false, false, all)
	lab.Must(a.t, err)
	return a
}

func (a *actor) send() error {
	return a.out.Publish(a.exchange, a.key, false, false, amqp.Publishing{Body: a.body, DeliveryMode: amqp.Persistent})
}

func (a *actor) publish(n int) *actor {
	for range n {
		lab.Must(a.t, a.send())
	}
	return a
}

func (a *actor) keepPublishing() { a.keepPublishingEvery(tick) }

func (a *actor) keepPublishingEvery(pause time.Duration) {
	go func() {
		for a.send() == nil {
			time.Sleep(pause)
		}
	}()
}

func (a *actor) consume(server string, prefetch int, auto bool, handle func(amqp.Delivery)) *actor {
	channel := a.rabbit.Channel(server, a.vhost)
	a.consumers = append(a.consumers, channel)
	lab.Must(a.t, channel.Qos(prefetch, 0, false))
	deliveries, err := channel.Consume(a.name, "", auto, false, false, false, nil)
	lab.Must(a.t, err)
	go func() {
		for delivery := range deliveries {
			handle(delivery)
		}
	}()
	return a
}

// disconnect ends the consumers, and the broker takes back what they held.
func (a *actor) disconnect() {
	for _, channel := range a.consumers {
		lab.Must(a.t, channel.Close())
	}
	a.consumers = nil
}

func (a *actor) work(server string, each time.Duration) *actor {
	return a.consume(server, 20, false, func(d amqp.Delivery) { time.Sleep(each); _ = d.Ack(false) })
}

func (a *actor) hang(server string) *actor {
	return a.consume(server, 20, false, func(amqp.Delivery) {})
}

// workUnless consumes, except while frozen.
func (a *actor) workUnless(server string, frozen *atomic.Bool) *actor {
	return a.consume(server, 20, false, func(d amqp.Delivery) {
		for frozen.Load() && a.t.Context().Err() == nil {
			time.Sleep(100 * time.Millisecond)
		}
		_ = d.Ack(false)
	})
}

func (a *actor) json() (queue map[string]any) {
	lab.Must(a.t, json.Unmarshal(a.rabbit.API("GET", "queues/"+url.PathEscape(a.vhost)+"/"+url.PathEscape(a.name), ""), &queue))
	if queue["messages"] == nil && a.rabbit.Metrics != "" {
		return a.fromPort()
	}
	return queue
}

// number returns a field such as message_stats.ack from the broker's statistics, or -1 if they lack it.
func (a *actor) number(field string) float64 {
	var value any = a.json()
	for key := range strings.SplitSeq(field, ".") {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	if number, ok := value.(float64); ok {
		return number
	}
	return -1
}

// await waits until the broker's statistics show a number.
func (a *actor) await(field string, n float64) {
	a.t.Helper()
	a.awaitBetween(field, n, n)
}

func (a *actor) awaitAtLeast(field string, n float64) {
	a.t.Helper()
	a.awaitBetween(field, n, math.Inf(1))
}

// awaitBetween asks only once a second, because many tests wait at once.
func (a *actor) awaitBetween(field string, least, most float64) {
	a.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Second) {
		n := a.number(field)
		if least <= n && n <= most {
			return
		}
		if time.Now().After(deadline) {
			a.t.Fatalf("%s shows %s %v, want %v to %v", a.name, field, n, least, most)
		}
	}
}
