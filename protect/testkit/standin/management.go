package standin

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

type object = map[string]any

const (
	nodeName = "rabbit@standin"
	uptime   = time.Hour
)

// ServeHTTP is the management API.
func (b *Broker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if b.intercepted(w, r) {
		return
	}
	b.lock.Lock()
	fault := b.fault
	needsCollector := b.settings.NoCollector && (strings.Contains(r.URL.Path, "/consumers") || strings.Contains(r.URL.Path, "/channels"))
	reply := b.answer(r.URL)
	b.lock.Unlock()
	switch user, password, _ := r.BasicAuth(); {
	case fault != nil:
		fault(w, r)
	case user != "guest" || password != "guest":
		http.Error(w, `{"error":"not_authorized","reason":"Login failed"}`, http.StatusUnauthorized)
	case needsCollector:
		http.Error(w, `{"error":"bad_request","reason":"Stats in management UI are disabled on this node"}`, http.StatusBadRequest)
	case reply == nil:
		http.Error(w, `{"error":"Object Not Found","reason":"Not Found"}`, http.StatusNotFound)
	default:
		_ = json.NewEncoder(w).Encode(reply)
	}
}

func (b *Broker) answer(address *url.URL) any {
	path, query := address.Path, address.Query() // in the path, the vhost reads as one more slash
	if name, ok := strings.CutPrefix(path, "/api/queues///"); ok {
		if _, exists := b.queues[name]; exists {
			return b.queueJSON(name, query)
		}
	}
	shows := map[string]func(Consumer, string) object{"/api/channels/": Consumer.channel, "/api/connections/": Consumer.connection}
	for prefix, show := range shows {
		if id, ok := strings.CutPrefix(path, prefix); ok {
			number, name, _ := strings.Cut(id, " of ")
			if i, err := strconv.Atoi(number); err == nil && i < len(b.queues[name].Consumers) {
				return show(b.queues[name].Consumers[i], id)
			}
		}
	}
	switch path {
	case "/api/overview":
		return b.overview()
	case "/api/vhosts":
		return []object{{"name": "/"}}
	case "/api/nodes":
		return []object{{"name": nodeName, "running": true, "uptime": uptime.Milliseconds(), "mem_alarm": false}}
	case "/api/queues//":
		return b.listQueues(query)
	case "/api/consumers//":
		return b.listConsumers(Consumer.subscription)
	case "/api/vhosts///channels":
		return b.listConsumers(Consumer.channel)
	case "/api/vhosts///connections":
		return b.listConsumers(Consumer.connection)
	}
	return nil
}

func (b *Broker) overview() object {
	return object{
		"rabbitmq_version": b.settings.Version, "cluster_name": nodeName, "node": nodeName,
		"rates_mode": "basic", "disable_stats": b.settings.NoCollector,
		"object_totals": object{"queues": len(b.queues)}, "sample_retention_policies": object{"basic": []int{600, 3600}},
	}
}

func (b *Broker) listQueues(query url.Values) []object {
	columns := map[string]bool{}
	for column := range strings.SplitSeq(query.Get("columns"), ",") {
		key, _, _ := strings.Cut(column, ".")
		columns[key] = true
	}
	list := []object{}
	for name := range b.queues {
		item := b.queueJSON(name, query)
		maps.DeleteFunc(item, func(key string, _ any) bool { return key == "consumer_details" || !columns[key] && !columns[""] })
		list = append(list, item)
	}
	return list
}

func (b *Broker) listConsumers(show func(Consumer, string) object) []object {
	list := []object{}
	for name, queue := range b.queues {
		list = append(list, queue.showConsumers(name, show)...)
	}
	return list
}

func (b *Broker) queueJSON(name string, query url.Values) object {
	q := b.queues[name]
	reply := object{
		"name": name, "vhost": "/", "type": "classic", "state": "running",
		"durable": true, "auto_delete": false, "exclusive": false,
	}
	if q.Arguments != nil {
		reply["arguments"] = q.Arguments
	}
	if query.Has("enable_queue_totals") && !q.NoStats {
		maps.Copy(reply, q.depths())
	}
	if q.NoStats || b.settings.NoCollector || query.Has("disable_stats") {
		return reply
	}
	maps.Copy(reply, q.depths())
	reply["consumers"] = len(q.Consumers)
	reply["consumer_details"] = q.showConsumers(name, Consumer.subscription)
	stats := q.counters()
	if q.Past != nil && query.Has("lengths_age") {
		q.addSamples(reply, Queue.depths, query)
		q.addSamples(stats, Queue.counters, query)
	}
	if q.Published+q.Acks > 0 {
		reply["message_stats"] = stats
	}
	return reply
}

func (q Queue) depths() object {
	return object{"messages": q.Messages, "messages_ready": q.Messages - q.held(), "messages_unacknowledged": q.held()}
}

func (q Queue) counters() object {
	return object{"publish": q.Published, "ack": q.Acks, "deliver_get": q.Acks + q.held()}
}

func (q Queue) addSamples(to object, numbers func(Queue) object, query url.Values) {
	length, _ := time.ParseDuration(query.Get("lengths_age") + "s")
	step, _ := time.ParseDuration(query.Get("lengths_incr") + "s")
	now := time.Unix(1e9, 0) // a broker's clock need not agree with its reader's
	for key := range numbers(q) {
		var samples []object
		for age := time.Duration(0); age <= length; age += max(step, time.Second) {
			samples = append(samples, object{"timestamp": now.Add(-age).UnixMilli(), "sample": numbers(q.Past(age))[key]})
		}
		to[key+"_details"] = object{"samples": samples}
	}
}

// showConsumers gives each consumer's channel and connection a name such as "0 of orders".
func (q Queue) showConsumers(name string, show func(Consumer, string) object) []object {
	list := []object{}
	for i, c := range q.Consumers {
		list = append(list, show(c, strconv.Itoa(i)+" of "+name))
	}
	return list
}

func (c Consumer) subscription(id string) object {
	_, queue, _ := strings.Cut(id, " of ")
	return object{
		"queue": object{"name": queue}, "active": true,
		"channel_details": object{"name": id, "connection_name": id, "peer_host": c.Peer},
	}
}

func (c Consumer) channel(id string) object {
	return object{
		"name": id, "consumer_count": 1, "messages_unacknowledged": c.Held,
		"message_stats": object{"ack": c.Acks, "deliver_get": c.Acks + c.Held},
	}
}

func (c Consumer) connection(id string) object {
	return object{"name": id, "client_properties": object{"product": c.Client, "connection_name": c.Label}}
}
