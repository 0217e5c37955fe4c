//go:build unix

package e2e

import (
	"encoding/json"
	"maps"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/testkit/lab"
)

// The addresses from which the consumers of two servers connect.
const serverA, serverB = "127.0.0.2", "127.0.0.3"

// actor plays the publishers and consumers of one queue on a real broker. Their loops end
// with their connections.
type actor struct {
	t      testing.TB
	rabbit *lab.Rabbit
	vhost  string
	name   string
	out    *amqp.Channel
}

func declare(t testing.TB, rabbit *lab.Rabbit, vhost, name string, args ...amqp.Table) *actor {
	a, all := &actor{t, rabbit, vhost, name, rabbit.Channel("127.0.0.1", vhost)}, amqp.Table{}
	for _, some := range args {
		maps.Copy(all, some)
	}
	_, err := a.out.QueueDeclare(name, true, false, false, false, all)
	lab.Must(t, err)
	return a
}

func (a *actor) send() error {
	return a.out.Publish("", a.name, false, false, amqp.Publishing{Body: []byte("x"), DeliveryMode: amqp.Persistent})
}

func (a *actor) publish(n int) *actor {
	for range n {
		lab.Must(a.t, a.send())
	}
	return a
}

func (a *actor) keepPublishing() {
	go func() {
		for a.send() == nil {
			time.Sleep(tick)
		}
	}()
}

func (a *actor) consume(server string, prefetch int, auto bool, handle func(amqp.Delivery)) *actor {
	channel := a.rabbit.Channel(server, a.vhost)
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
	return queue
}

// await waits until the broker's statistics show a number.
func (a *actor) await(field string, n float64) {
	a.t.Helper()
	lab.Eventually(a.t, time.Minute, a.name+" to show "+field, func() bool { return a.json()[field] == n })
}
