package rabbit

import (
	"context"
	"sync"
	"time"

	"protect/protect/reading"
)

// reader reads one vhost, once. It asks for as little as will do, because the broker's time is
// nearly all of a pass: a little of every queue first, and more only where messages wait.
type reader struct {
	client     *Client
	vhost      string
	want       reading.Want
	queues     map[string]*queue // those that are wanted
	unwanted   []string
	statistics Statistics

	port            *port // nil if there is none, or it was not needed
	fault           error // of the port
	countsAllByPort bool
}

// What only adds to a reading, such as the past, may take this long.
const extrasWithin = 5 * time.Second

// queue is a wanted queue while it is being read.
type queue struct {
	reading.Queue
	name    string
	need    reading.Need
	detail  detail
	failure error // of a request that it cannot be judged without
}

// detail says how much of a queue has been read.
type detail int

const (
	unread   detail = iota
	outline         // what is needed while it is not busy
	detailed        // also what is needed while it is busy, except for its consumers
	whole           // all of its JSON
)

// Read returns what is wanted of a vhost. It may be called for several vhosts at once.
func (c *Client) Read(ctx context.Context, vhost string, want reading.Want) reading.Vhost {
	r := &reader{client: c, vhost: vhost, want: want, queues: map[string]*queue{}}
	if err := r.readQueues(ctx); err != nil {
		return reading.Vhost{Err: err}
	}
	var alarm string
	var running sync.WaitGroup
	if len(r.where((*queue).alarmMatters)) > 0 {
		running.Go(func() { alarm, _ = c.Alarms(ctx) }) // not every user may see the nodes
	}
	r.readConsumers(ctx)
	r.readLinks(ctx)
	var pasts []*past
	running.Go(func() { pasts = r.readPasts(ctx) })
	clients := r.readClients(ctx)
	running.Wait()
	for _, q := range r.where((*queue).needsWork) {
		clients.describe(q)
	}
	for _, p := range pasts {
		p.queue.Past = p.moments()
	}
	return reading.Vhost{Queues: r.results(), NoCounters: r.statistics.NoCounters, Alarm: alarm, Fault: r.fault}
}

func (r *reader) results() map[string]reading.Queue {
	results := make(map[string]reading.Queue, len(r.queues)+len(r.unwanted))
	for _, name := range r.unwanted {
		results[name] = reading.Queue{}
	}
	for name, q := range r.queues {
		if q.failure != nil {
			q.Err = q.failure
		}
		if r.statistics.NoCounters {
			q.Counters = nil
		}
		results[name] = q.Queue
	}
	return results
}

func (r *reader) where(test func(*queue) bool) (queues []*queue) {
	for _, q := range r.queues {
		if test(q) {
			queues = append(queues, q)
		}
	}
	return queues
}

func (q *queue) sound() bool { return q.Err == nil && q.failure == nil }

// hasMessages is false for a stream, whose depth is its history, unless a rule says what its progress is.
func (q *queue) hasMessages() bool {
	return q.Messages > 0 && (!q.Stream || len(q.need.BusyFields) > 0 || q.need.Whole)
}

func (q *queue) busy() bool {
	return q.hasMessages() || q.Subscribed == 0 && len(q.need.Fields) > 0 || q.need.Explain
}

func (q *queue) needsWork() bool {
	return q.sound() && (q.need.Work && q.hasMessages() || q.need.Explain)
}

func (q *queue) needsRoll() bool { return q.sound() && q.need.Roll && q.Subscribed != q.need.Known }

func (q *queue) lacksConsumers() bool {
	return !q.ConsumersRead && q.Subscribed != 0 && (q.needsWork() || q.needsRoll())
}

func (q *queue) lacksDetail() bool {
	wanted := q.need.Work || len(q.need.BusyFields) > 0
	return q.sound() && (q.detail == unread || q.detail < detailed && wanted && q.busy())
}

// lacksWhole reports whether it needs something that only a request of its own can give.
func (q *queue) lacksWhole() bool {
	wanted := q.need.Whole || q.need.Explain || !listable(q.need.Fields) || q.busy() && !listable(q.need.BusyFields)
	return q.detail < whole && q.failure == nil && wanted
}

func (q *queue) alarmMatters() bool {
	return q.busy() || q.need.Arrivals || q.needsRoll() || len(q.need.Fields) > 0
}
