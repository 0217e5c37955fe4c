package reading

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// Object is a JSON object.
type Object = map[string]any

// ErrNoStatistics is the Err of a queue that shows no depth.
var ErrNoStatistics = errors.New("the broker has no statistics for the queue, as just after a start")

// FromJSON reads all that a queue's JSON from the management API holds. counted says whether
// message_stats was asked for: a queue that was never used has none.
func FromJSON(object Object, counted bool) Queue {
	q := Queue{
		JSON: object, Err: trouble(object), Stream: object["type"] == "stream", Subscribed: -1,
		Messages: count(object, "messages"), Ready: count(object, "messages_ready"), Held: count(object, "messages_unacknowledged"),
	}
	if object["messages_ready"] == nil {
		q.Ready = q.Messages - q.Held
	} else if object["messages_unacknowledged"] == nil {
		q.Held = q.Messages - q.Ready
	}
	if object["consumers"] != nil {
		q.Subscribed = count(object, "consumers")
	}
	if counted {
		q.Counters = new(CountersOf(object))
	}
	if object["durable"] != nil {
		q.Traits = traitsOf(object)
	}
	details, listed := object["consumer_details"].([]any)
	q.ConsumersRead = listed
	for _, item := range details {
		detail, _ := item.(Object)
		q.Consumers = append(q.Consumers, ConsumerOf(detail))
	}
	return q
}

func count(object Object, key string) int64 {
	n, _ := object[key].(float64)
	return int64(n)
}

// trouble says why a queue's numbers cannot be trusted.
func trouble(object Object) error {
	state, _ := object["state"].(string)
	members, _ := object["members"].([]any)
	online, hasOnline := object["online"].([]any)
	switch {
	case slices.Contains([]string{"down", "crashed", "stopped", "minority"}, state):
		return fmt.Errorf("the queue's state is %q", state)
	case object["type"] == "quorum" && hasOnline && len(members) > 0 && 2*len(online) <= len(members):
		return fmt.Errorf("only %d of the queue's %d members are online", len(online), len(members))
	case object["messages"] == nil:
		return ErrNoStatistics
	}
	return nil
}

// CountersOf reads the message_stats of a queue or a channel.
func CountersOf(object Object) Counters {
	stats, _ := object["message_stats"].(Object)
	return Counters{
		Published: count(stats, "publish"), Delivered: count(stats, "deliver_get"), Redelivered: count(stats, "redeliver"),
		Acked: count(stats, "ack"), AutoAcked: count(stats, "deliver_no_ack") + count(stats, "get_no_ack"), Fetched: count(stats, "get"),
	}
}

func traitsOf(object Object) *Traits {
	arguments, _ := object["arguments"].(Object)
	policy, _ := object["effective_policy_definition"].(Object)
	has := func(key string) bool { return arguments["x-"+key] != nil || policy[key] != nil }
	return &Traits{
		Temporary:  object["durable"] != true || object["auto_delete"] == true || object["exclusive"] == true || has("expires"),
		MessageTTL: has("message-ttl"), MaxLength: has("max-length") || has("max-length-bytes"), DeadLetters: has("dead-letter-exchange"),
	}
}

// ConsumerOf reads an item of consumer_details. It asserts loosely: the broker writes an empty
// object as [], and "unknown" or null for what it has not heard yet.
func ConsumerOf(detail Object) Consumer {
	channel, _ := detail["channel_details"].(Object)
	name, _ := channel["name"].(string)
	connection, _ := channel["connection_name"].(string)
	tag, _ := detail["consumer_tag"].(string)
	consumer := Consumer{
		ID: cmp.Or(name, connection) + "\x00" + tag, ChannelName: name, Connection: connection, Peer: PeerOf(channel),
		Standby: detail["active"] == false, AutoAck: detail["ack_required"] == false, Uncounted: name == "",
	}
	if kombuTag.MatchString(tag) {
		consumer.Client = Celery // until its connection, which not every user may see, says otherwise
	}
	return consumer
}

// PeerOf reads the address of a connection or of channel_details. One inside the broker, such as a
// shovel's, has none.
func PeerOf(object Object) string {
	peer, _ := object["peer_host"].(string)
	if address, err := netip.ParseAddr(peer); err == nil {
		return address.Unmap().String()
	}
	if peer == "undefined" || peer == "unknown" {
		return ""
	}
	return strings.ToLower(peer)
}

// Introduction is what a client says of itself when it connects.
type Introduction struct{ Client, Label string }

// IntroductionOf reads a connection's JSON.
func IntroductionOf(connection Object) (said Introduction) {
	properties, _ := connection["client_properties"].(Object)
	said.Client, _ = properties["product"].(string)
	said.Label, _ = properties["connection_name"].(string)
	return said
}

// Introduce takes the consumer's client and label from its connection.
func (c *Consumer) Introduce(said Introduction) {
	c.Client = cmp.Or(said.Client, c.Client)
	c.Label = said.Label
}

// kombuTag is how Celery's messaging library tags its consumers.
var kombuTag = regexp.MustCompile(`^None\d+$`)

// ChannelOf reads a channel's JSON. It returns nil if the broker has no statistics for it yet.
func ChannelOf(object Object) *Channel {
	if object["messages_unacknowledged"] == nil {
		return nil
	}
	name, _ := object["name"].(string)
	return &Channel{
		Name: name, Shared: count(object, "consumer_count") > 1,
		Held: count(object, "messages_unacknowledged"), Counters: CountersOf(object),
	}
}
