package rabbit

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"sync"
)

// Consumer is a subscription to a queue.
type Consumer struct {
	Channel string
	Peer    string // an address, or a name if the broker looks them up
	Standby bool
}

// ConsumersOf reads the consumer_details of a queue.
func ConsumersOf(queue Object) (consumers []Consumer) {
	details, _ := queue["consumer_details"].([]any)
	for _, item := range details {
		detail, _ := item.(Object)
		consumers = append(consumers, consumerFrom(detail))
	}
	return consumers
}

// consumerFrom asserts loosely: the broker writes an empty object as [], and "unknown" or
// null for what it has not heard yet.
func consumerFrom(detail Object) Consumer {
	channel, _ := detail["channel_details"].(Object)
	name, _ := channel["name"].(string)
	peer, _ := channel["peer_host"].(string)
	if address, err := netip.ParseAddr(peer); err == nil {
		peer = address.Unmap().String()
	}
	return Consumer{name, strings.ToLower(peer), detail["active"] == false}
}

// Consumers lists a whole vhost's consumers by queue.
func (c *Client) Consumers(ctx context.Context, vhost string) (map[string][]Consumer, error) {
	list, err := get[[]Object](ctx, c, columns("queue.name", "active", "channel_details.name", "channel_details.peer_host"), "consumers", vhost)
	consumers := map[string][]Consumer{}
	for _, detail := range list {
		queue, _ := detail["queue"].(Object)
		name, _ := queue["name"].(string)
		consumers[name] = append(consumers[name], consumerFrom(detail))
	}
	return consumers, err
}

// Channel is what a channel has done for all its consumers together.
type Channel struct{ Consumers, Held, Acks int64 }

// Up to this many channels are cheaper to ask for one by one than to list.
const fewChannels = 32

// Channels returns those of the named channels that have statistics and that the user may see.
func (c *Client) Channels(ctx context.Context, vhost string, names []string) (map[string]Channel, error) {
	channels := map[string]Channel{}
	var lock sync.Mutex
	add := func(channel Object) {
		lock.Lock()
		defer lock.Unlock()
		name, _ := channel["name"].(string)
		stats, _ := channel["message_stats"].(Object)
		consumers, _ := channel["consumer_count"].(float64)
		acks, _ := stats["ack"].(float64)
		if held, ok := channel["messages_unacknowledged"].(float64); ok {
			channels[name] = Channel{int64(consumers), int64(held), int64(acks)}
		}
	}
	if len(names) > fewChannels {
		list, err := get[[]Object](ctx, c, columns("name", "consumer_count", "messages_unacknowledged", "message_stats.ack"), "vhosts", vhost, "channels")
		for _, channel := range list {
			add(channel)
		}
		return channels, unlessHidden(err)
	}
	return channels, Each(ctx, len(names), func(ctx context.Context, i int) error {
		channel, err := get[Object](ctx, c, nil, "channels", names[i])
		add(channel)
		return unlessHidden(err)
	})
}

func unlessHidden(err error) error {
	if errors.Is(err, ErrDenied) || errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
