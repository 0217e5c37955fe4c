package reading

import "time"

// Vhost is what one vhost showed.
type Vhost struct {
	Err        error            // it could not be read
	Queues     map[string]Queue // a wanted queue that is not here does not exist
	NoCounters bool             // no source has counters for its queues
	Alarm      string           // such as "memory alarm on rabbit@mq1"; asked for only if it could matter
	Fault      error            // of a source that the reading could do without
}

// Queue is what one queue showed. What was not asked for may be absent.
type Queue struct {
	Err  error          // it exists, but cannot be judged: it is down, or a request about it failed
	JSON map[string]any // the management API's, for expressions

	Messages    int64 // includes dead letters and delayed retries, which no consumer can take
	Ready, Held int64 // Held is delivered and not acknowledged
	Subscribed  int64 // the number of consumers; -1 if the broker does not say
	Stream      bool  // its depth is its history

	Counters *Counters
	Traits   *Traits

	Consumers     []Consumer
	ConsumersRead bool // else Consumers is empty because nobody asked, or the broker does not say

	Past []Moment // oldest first, without the present; nil if it was not read
}

// Waiting is the number of messages that a consumer could be working on.
func (q Queue) Waiting() int64 { return q.Ready + q.Held }

// Moment is a queue as the broker's samples show it. Before the queue or the broker started, all is zero.
type Moment struct {
	Age time.Duration
	Queue
}

// Counters are those of a queue or a channel. They begin again when the broker does.
type Counters struct {
	Series string // counters of different series cannot be compared; "" for the management API's

	Published   int64
	Delivered   int64 // in any way: deliver_get
	Redelivered int64
	Acked       int64
	AutoAcked   int64 // delivered or fetched with no acknowledgement to come
	Fetched     int64 // of Delivered, those taken with basic.get and to be acknowledged
}

// Traits is how a queue was declared, by its arguments or by a policy.
type Traits struct {
	Temporary   bool // it is meant to go: not durable, auto-delete, exclusive, or with an expiry
	MessageTTL  bool
	MaxLength   bool
	DeadLetters bool // it has a dead-letter exchange
}

// Consumer is one subscription to a queue.
type Consumer struct {
	// ID stays the same while the subscription lasts. It differs for the next one, as far as the
	// broker shows that: a channel's name is reused by the next channel of its number.
	ID          string
	ChannelName string   // known even where the channel cannot be seen
	Connection  string   // its name on the broker
	Label       string   // the name that the client gave its connection
	Client      string   // client_properties.product
	Peer        string   // an address, or a name if the broker looks them up
	Servers     []string // those of the rule that have the peer's address; the broker does not know this
	Standby     bool     // it waits behind a single active consumer
	AutoAck     bool
	Uncounted   bool     // its work raises none of the queue's counters, as with AMQP 1.0 and MQTT
	Channel     *Channel // nil if it cannot be seen
}

// Celery is the Client of a Celery worker.
const Celery = "py-amqp"

// Channel is what a channel has done for all its consumers together. For an Uncounted consumer it
// is what another source shows of the same, such as an AMQP 1.0 session.
type Channel struct {
	Name   string
	Shared bool // it has other consumers, perhaps of other queues
	Held   int64
	Counters
}
