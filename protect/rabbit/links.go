package rabbit

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"protect/protect/reading"
)

// Since RabbitMQ 4.0 an AMQP 1.0 consumer has no channel and raises no counter, and the queue does not
// say whose it is. The sessions of the connections show both.
type session struct {
	Number    int64 `json:"channel_number"`
	Transfers int64 `json:"next_outgoing_id"`
	Unsettled int64 `json:"outgoing_unsettled_deliveries"`
	Links     []struct {
		Name       string `json:"link_name"`
		Queue      string `json:"queue_name"`
		Deliveries int64  `json:"delivery_count"`
		Settled    bool   `json:"send_settled"`
	} `json:"outgoing_links"`
}

func isAnonymous(c reading.Consumer) bool { return c.Uncounted && c.Connection == "" }

// readLinks puts the links that can be found in the place of anonymous consumers. One that is not
// found stays anonymous, which is no evidence, so a failed request needs no more.
func (r *reader) readLinks(ctx context.Context) {
	queues := r.where(func(q *queue) bool {
		return (q.needsWork() || q.needsRoll()) && slices.ContainsFunc(q.Consumers, isAnonymous)
	})
	if len(queues) == 0 || r.statistics.NoDepths {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, extrasWithin)
	defer cancel()
	wanted := columns(append([]string{"protocol", "peer_host"}, connectionColumns...)...)
	connections, _ := get[[]Object](ctx, r.client, wanted, "vhosts", r.vhost, "connections")
	connections = slices.DeleteFunc(connections, func(connection Object) bool {
		protocol, _ := connection["protocol"].(string)
		return !strings.HasSuffix(protocol, "AMQP 1-0")
	})
	sessions := make([][]session, len(connections))
	each(ctx, connections, func(ctx context.Context, i int, connection Object) (err error) {
		name, _ := connection["name"].(string)
		sessions[i], err = get[[]session](ctx, r.client, nil, "connections", name, "sessions")
		return err
	})
	links := map[string][]reading.Consumer{}
	for i, connection := range connections {
		for _, s := range sessions[i] {
			s.addLinks(links, connection)
		}
	}
	for _, q := range queues {
		found := links[q.name]
		for i, consumer := range q.Consumers {
			if isAnonymous(consumer) && len(found) > 0 {
				q.Consumers[i] = found[0]
				found = found[1:]
			}
		}
	}
}

func (s session) addLinks(byQueue map[string][]reading.Consumer, connection Object) {
	name, _ := connection["name"].(string)
	var deliveries int64
	for _, link := range s.Links {
		deliveries += link.Deliveries
	}
	// Each of the two counts too much at times: a link its drained credit, a session the frames of a large message.
	deliveries = min(deliveries, s.Transfers)
	channel := &reading.Channel{
		Name: fmt.Sprintf("%s (%d)", name, s.Number), Shared: len(s.Links) > 1, Held: s.Unsettled,
		Counters: reading.Counters{Delivered: deliveries, Acked: max(0, deliveries-s.Unsettled)},
	}
	for _, link := range s.Links {
		consumer := reading.Consumer{
			ID: channel.Name + "\x00" + link.Name, Connection: name, Peer: reading.PeerOf(connection),
			AutoAck: link.Settled, Uncounted: true, Channel: channel,
		}
		consumer.Introduce(reading.IntroductionOf(connection))
		byQueue[link.Queue] = append(byQueue[link.Queue], consumer)
	}
}
