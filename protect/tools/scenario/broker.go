package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"protect/protect/decide"
	"protect/protect/reading"
	"protect/protect/rules"
)

// consumer is a consumer as a scenario gives it.
type consumer struct {
	server, client, channel           string
	held, acks, rejects, redeliveries int64
}

// readings is what the brokers show in this step.
func (s step) readings(w rules.Watch) decide.Readings {
	all := decide.Readings{}
	show := func(id rules.ID, given object, consumers []consumer) {
		if all[id.Place] == nil {
			all[id.Place] = &reading.Vhost{Queues: map[string]reading.Queue{}}
		}
		if given != nil {
			all[id.Place].Queues[id.Name] = queueOf(id, given, consumers, w.Servers)
		}
	}
	if w.Upstream.Name != "" {
		show(w.Upstream, s.upstream, nil)
	}
	show(w.ID, s.queue, s.consumers)
	if s.down {
		all[w.Place] = &reading.Vhost{Err: errors.New("it is down")}
	}
	return all
}

func queueOf(id rules.ID, given object, consumers []consumer, servers []string) reading.Queue {
	q := reading.FromJSON(complete(id, given, consumers), true)
	if consumers != nil {
		q.Consumers, q.ConsumersRead = nil, true
	}
	onServer := map[string]int{}
	for _, c := range consumers {
		onServer[c.server]++
		name := c.server + " " + cmp.Or(c.channel, fmt.Sprint(onServer[c.server]))
		counters := reading.Counters{Acked: c.acks, Redelivered: c.redeliveries, Delivered: c.acks + c.held + c.rejects + c.redeliveries}
		q.Consumers = append(q.Consumers, reading.Consumer{
			ID: name, Peer: c.server, Client: c.client, Channel: &reading.Channel{Name: name, Held: c.held, Counters: counters},
		})
	}
	for i, c := range q.Consumers {
		q.Consumers[i].Servers = slices.DeleteFunc(slices.Clone(servers), func(server string) bool { return !rules.IsServer(c.Peer, server) })
	}
	return q
}

// complete adds the fields that a broker would show, and that follow from those given.
func complete(id rules.ID, given object, consumers []consumer) object {
	queue := object{"name": id.Name, "vhost": id.Vhost, "type": "classic", "state": "running", "durable": true}
	if depth, known := given["messages"].(float64); known {
		held, _ := given["messages_unacknowledged"].(float64)
		if ready, ok := given["messages_ready"].(float64); ok {
			held = depth - ready
		} else if held == 0 {
			for _, c := range consumers {
				held += float64(c.held)
			}
		}
		queue["messages_unacknowledged"] = held
		queue["messages_ready"] = max(0, depth-held)
		queue["consumers"] = 1.0
		if consumers != nil {
			queue["consumers"] = float64(len(consumers))
		}
	}
	maps.Copy(queue, given)
	return queue
}
