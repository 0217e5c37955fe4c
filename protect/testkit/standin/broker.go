// Package standin has stand-ins for RabbitMQ's management API and metrics port, and for an SSH server,
// for the demo, for quick tests, and for faults that real servers will not show on request.
package standin

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"time"
)

// Queue is a queue's numbers. Like the real broker, the stand-in shows no counters for a
// queue that was never used.
type Queue struct {
	Messages  int64
	Published int64
	Acks      int64
	Consumers []Consumer
	NoStats   bool // as just after a broker restart

	Arguments map[string]any
	Past      func(age time.Duration) Queue // for the samples; without it, the broker has none
}

// Consumer is a consumer that is alone on its channel.
type Consumer struct {
	Peer          string
	Client, Label string
	Held, Acks    int64
}

// Settings change the broker from a RabbitMQ 4 with the default configuration.
type Settings struct {
	Version     string
	NoCollector bool // the management API has no statistics

	// Intercept sees each request to either port first, and says whether it has answered it.
	Intercept func(http.ResponseWriter, *http.Request) bool
}

// Broker serves the vhost / to guest, on loopback.
type Broker struct {
	*httptest.Server
	Metrics *httptest.Server // the metrics port

	settings Settings
	lock     sync.Mutex
	queues   map[string]Queue
	requests []string
	fault    http.HandlerFunc
}

// StartBroker starts a broker with no queues. Close stops it.
func StartBroker() *Broker {
	b := &Broker{queues: map[string]Queue{}, settings: Settings{Version: "4.2.5"}}
	b.Server = httptest.NewServer(b)
	b.Metrics = httptest.NewServer(http.HandlerFunc(b.serveMetrics))
	return b
}

// Close stops both ports.
func (b *Broker) Close() {
	b.Server.Close()
	b.Metrics.Close()
}

// Configure changes the settings.
func (b *Broker) Configure(change func(*Settings)) {
	b.lock.Lock()
	defer b.lock.Unlock()
	change(&b.settings)
}

// Set creates or replaces a queue.
func (b *Broker) Set(name string, queue Queue) { b.Update(name, func(q *Queue) { *q = queue }) }

// Update changes a queue, creating it if need be.
func (b *Broker) Update(name string, change func(*Queue)) {
	b.lock.Lock()
	defer b.lock.Unlock()
	queue := b.queues[name]
	change(&queue)
	b.queues[name] = queue
}

// Delete removes a queue.
func (b *Broker) Delete(name string) {
	b.lock.Lock()
	defer b.lock.Unlock()
	delete(b.queues, name)
}

// Fail makes fault answer every request, until it is called with nil.
func (b *Broker) Fail(fault http.HandlerFunc) {
	b.lock.Lock()
	defer b.lock.Unlock()
	b.fault = fault
}

// Requests returns what was asked since the last call.
func (b *Broker) Requests() (requests []string) {
	b.lock.Lock()
	defer b.lock.Unlock()
	requests, b.requests = b.requests, nil
	return requests
}

// intercepted notes a request, and lets Intercept answer it.
func (b *Broker) intercepted(w http.ResponseWriter, r *http.Request) bool {
	b.lock.Lock()
	b.requests = append(b.requests, r.URL.RequestURI())
	intercept := b.settings.Intercept
	b.lock.Unlock()
	return intercept != nil && intercept(w, r)
}

func (q Queue) held() (held int64) {
	for _, c := range q.Consumers {
		held += c.Held
	}
	return held
}
