package decide

import (
	"slices"
	"time"

	"protect/protect/rules"
	"protect/protect/rules/expr"
)

// Snapshots is what the brokers showed at one moment.
type Snapshots map[rules.Place]*Snapshot

// Snapshot is what one vhost showed.
type Snapshot struct {
	Err        error            // it could not be read
	Queues     map[string]Queue // a watched queue that is not here does not exist
	NoCounters bool             // the broker keeps no message_stats
	Alarm      string           // such as "memory alarm on rabbit@mq1"
}

// Queue is one queue's JSON, with at least the fields that Needs lists.
type Queue struct {
	JSON      map[string]any
	Consumers []Consumer // needed only while messages wait
	Err       error      // it exists, but could not be read in full
	Sampled   bool       // it is from the broker's samples of the past: see Timeable
}

// Consumer is one subscription to a queue.
type Consumer struct {
	Channel string   `json:"channel"`
	Peer    string   `json:"peer"`
	Servers []string `json:"servers"` // those of the rule that have the peer's address
	Standby bool     `json:"standby"` // waiting behind a single active consumer

	// The rest comes from the channel, which needs the monitoring tag.
	Visible bool  `json:"visible"`
	Alone   bool  `json:"alone"` // no other consumer shares the channel, so its counts are its own
	Held    int64 `json:"held"`
	Acks    int64 `json:"acks"`
}

// Count returns a number of the queue's JSON; 0 if it is absent.
func (q Queue) Count(field ...string) int64 {
	value, _ := expr.Field(field).In(q.JSON)
	n, _ := value.(float64)
	return int64(n)
}

// HasDepth reports whether the broker has statistics for the queue.
func (q Queue) HasDepth() bool {
	_, ok := q.JSON["messages"].(float64)
	return ok
}

// IsStream reports whether the depth is history, not work to do.
func (q Queue) IsStream() bool { return q.JSON["type"] == "stream" }

// Needs lists the fields of a queue's JSON that rules are judged by.
type Needs []expr.Field

func (n *Needs) add(fields ...expr.Field) {
	for _, field := range fields {
		if !slices.ContainsFunc(*n, func(f expr.Field) bool { return slices.Equal(f, field) }) {
			*n = append(*n, field)
		}
	}
}

// read adds whole top-level fields: the broker changes the shape of an object that it filters.
func (n *Needs) read(e *expr.Expr) {
	for _, field := range e.Fields {
		n.add(field[:1])
	}
}

var (
	depthFields   = []expr.Field{{"name"}, {"messages"}, {"state"}, {"type"}}
	lastingFields = []expr.Field{{"durable"}, {"auto_delete"}, {"exclusive"}}
	flowFields    = []expr.Field{{"messages_ready"}, {"message_stats", "publish"}, {"message_stats", "deliver_get"}, {"message_stats", "redeliver"}}
	workFields    = []expr.Field{{"messages_ready"}, {"messages_unacknowledged"}, {"consumers"}, {"message_stats"}}
)

// Always adds what the rule reads of every queue.
func (n *Needs) Always(r *rules.Rule) {
	n.add(depthFields...)
	if r.Match != "" {
		n.add(lastingFields...)
	}
	if WatchesFlow(r) && r.Arrivals == nil {
		n.add(flowFields...)
	}
	for _, e := range r.Expressions() {
		if e.Key != "progress" || !r.DefaultProgress() && len(misspeltFields(e.Expr)) > 0 {
			n.read(e.Expr)
		}
	}
}

// AsUpstream adds what is read of a queue that is another's upstream.
func (n *Needs) AsUpstream() { n.add(slices.Concat(depthFields, flowFields)...) }

// WhenBusy adds what the rule reads of a queue for which Busy is true.
func (n *Needs) WhenBusy(r *rules.Rule) {
	n.add(workFields...)
	n.read(r.Progress)
}

// Busy reports whether the queue's consumers have to be looked at.
func Busy(r *rules.Rule, q Queue, now time.Time) bool {
	if r.DefaultWhen() {
		return q.Count("messages") > 0 && !q.IsStream()
	}
	backlog, _ := r.When.Bool(q.JSON, now)
	return backlog || q.Count("messages") > 0
}
