// Package standin has stand-ins for RabbitMQ's management API and for an SSH server, for
// the demo, for quick tests, and for faults that real servers will not show on request.
package standin

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Queue is a queue's numbers. Like the real broker, the stand-in shows no counters for a
// queue that was never used.
type Queue struct {
	Messages  int64
	Published int64
	Acks      int64
	Consumers []Consumer
	NoStats   bool // as just after a broker restart
}

// Consumer is a consumer that is alone on its channel.
type Consumer struct {
	Peer          string
	Client, Label string
	Held, Acks    int64
}

type object = map[string]any

// Broker serves the vhost / to guest, on loopback.
type Broker struct {
	*httptest.Server
	lock     sync.Mutex
	queues   map[string]Queue
	requests []string
	fault    http.HandlerFunc
}

// StartBroker starts a broker with no queues. Close stops it.
func StartBroker() *Broker {
	b := &Broker{queues: map[string]Queue{}}
	b.Server = httptest.NewServer(b)
	return b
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

func (b *Broker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.lock.Lock()
	b.requests = append(b.requests, r.URL.RequestURI())
	fault, reply := b.fault, b.answer(r)
	b.lock.Unlock()
	switch user, password, _ := r.BasicAuth(); {
	case fault != nil:
		fault(w, r)
	case user != "guest" || password != "guest":
		http.Error(w, `{"error":"not_authorized","reason":"Login failed"}`, http.StatusUnauthorized)
	case reply == nil:
		http.Error(w, `{"error":"Object Not Found","reason":"Not Found"}`, http.StatusNotFound)
	default:
		_ = json.NewEncoder(w).Encode(reply)
	}
}

func (b *Broker) answer(r *http.Request) any {
	path := r.URL.Path // in which the vhost reads as one more slash
	if name, ok := strings.CutPrefix(path, "/api/queues///"); ok {
		if queue, exists := b.queues[name]; exists {
			return queue.json(name)
		}
	}
	if channel, ok := strings.CutPrefix(path, "/api/channels/"); ok {
		number, name, _ := strings.Cut(channel, " of ")
		if i, err := strconv.Atoi(number); err == nil && i < len(b.queues[name].Consumers) {
			return b.queues[name].consumers(name)[i]["channel_details"]
		}
	}
	if connection, ok := strings.CutPrefix(path, "/api/connections/"); ok {
		number, name, _ := strings.Cut(connection, " of ")
		if i, err := strconv.Atoi(number); err == nil && i < len(b.queues[name].Consumers) {
			return b.queues[name].connection(name, i)
		}
	}
	switch path {
	case "/api/overview":
		return object{"rates_mode": "basic"}
	case "/api/vhosts":
		return []object{{"name": "/"}}
	case "/api/nodes":
		return []object{{"name": "rabbit@standin"}}
	case "/api/queues//", "/api/consumers//", "/api/vhosts///channels", "/api/vhosts///connections":
		return b.list(path, strings.Split(r.URL.Query().Get("columns"), ","))
	}
	return nil
}

func (b *Broker) list(path string, columns []string) []any {
	list := []any{}
	for name, queue := range b.queues {
		if path == "/api/queues//" {
			item := queue.json(name)
			maps.DeleteFunc(item, func(key string, _ any) bool {
				return key == "consumer_details" || !slices.ContainsFunc(columns, func(c string) bool { return c == "" || c == key || strings.HasPrefix(c, key+".") })
			})
			list = append(list, item)
			continue
		}
		for i, consumer := range queue.consumers(name) {
			switch path {
			case "/api/consumers//":
				list = append(list, consumer)
			case "/api/vhosts///connections":
				list = append(list, queue.connection(name, i))
			default:
				list = append(list, consumer["channel_details"])
			}
		}
	}
	return list
}

func (q Queue) json(name string) object {
	reply := object{"name": name, "vhost": "/", "type": "classic", "state": "running", "durable": true, "auto_delete": false, "exclusive": false}
	if q.NoStats {
		return reply
	}
	var held int64
	for _, c := range q.Consumers {
		held += c.Held
	}
	reply["messages"], reply["messages_ready"], reply["messages_unacknowledged"] = q.Messages, q.Messages-held, held
	reply["consumers"], reply["consumer_details"] = len(q.Consumers), q.consumers(name)
	if q.Published+q.Acks > 0 {
		reply["message_stats"] = object{"publish": q.Published, "ack": q.Acks, "deliver_get": q.Acks + held}
	}
	return reply
}

func (q Queue) consumers(name string) []object {
	list := []object{}
	for i, c := range q.Consumers {
		list = append(list, object{"queue": object{"name": name}, "active": true, "channel_details": object{
			"name": strconv.Itoa(i) + " of " + name, "connection_name": strconv.Itoa(i) + " of " + name, "peer_host": c.Peer,
			"consumer_count": 1, "messages_unacknowledged": c.Held, "message_stats": object{"ack": c.Acks, "deliver_get": c.Acks + c.Held},
		}})
	}
	return list
}

func (q Queue) connection(name string, i int) object {
	properties := object{"product": q.Consumers[i].Client, "connection_name": q.Consumers[i].Label}
	return object{"name": strconv.Itoa(i) + " of " + name, "client_properties": properties}
}
