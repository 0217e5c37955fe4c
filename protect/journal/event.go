// Package journal defines events, writes the JSON Lines log and reads it back.
package journal

import "time"

// Cause says why an event happened, for programs. Its reason says the same for people.
type Cause string

// Why a queue is stalled, and why it is restarted.
const (
	NoProgress    Cause = "no_progress"
	NoConsumer    Cause = "no_consumer"
	StuckConsumer Cause = "stuck_consumer" // beside others that work
	RequeueLoop   Cause = "requeue_loop"
	Vanished      Cause = "vanished"
	OnSight       Cause = "on_sight"
	ByHand        Cause = "by_hand"
)

// Why a restart failed.
const (
	Unreachable  Cause = "unreachable"   // nothing ran
	StillRunning Cause = "still_running" // nothing ran, because the last script has not ended
	ScriptFailed Cause = "script_failed"
)

// Why a finding is over. Only the first is good news.
const (
	Recovery     Cause = "recovered"
	NotWatched   Cause = "unwatched"
	RuleEdited   Cause = "rule_changed"
	QueueDeleted Cause = "gone"
	NotExpected  Cause = "not_expected" // a queue or a consumer has been gone for a day
)

// RanNothing reports whether a restart failed before it touched the program.
func (c Cause) RanNothing() bool { return c == Unreachable || c == StillRunning }

// HealthyFor is how long a queue must stay healthy before its last restart counts as having helped.
const HealthyFor = 30 * time.Minute

// Event is one line of the log. An event about a whole broker has no Queue.
type Event struct {
	Time     time.Time `json:"time"`
	Event    Kind      `json:"event"`
	Of       Kind      `json:"of,omitempty"` // resolved: the event that ended
	Cause    Cause     `json:"cause,omitempty"`
	Name     string    `json:"name,omitempty"` // alert: the NAME of alerts.NAME; unprotected: what is in trouble
	Broker   string    `json:"broker,omitempty"`
	Vhost    string    `json:"vhost,omitempty"`
	Queue    string    `json:"queue,omitempty"`
	Messages *int64    `json:"messages,omitempty"`
	Server   string    `json:"server,omitempty"`
	Shared   []string  `json:"shared,omitempty"`   // restart: other stalled queues of the same program
	Seconds  int64     `json:"seconds,omitempty"`  // resolved: how long since the event that ended
	File     string    `json:"file,omitempty"`     // send and receive
	Station  string    `json:"station,omitempty"`  // receive: who sent the file
	Role     string    `json:"role,omitempty"`     // receive: main or backup
	Type     string    `json:"type,omitempty"`     // receive: the data code
	Size     int64     `json:"size,omitempty"`     // receive: in bytes
	DelayMS  *int64    `json:"delay_ms,omitempty"` // receive: since the file landed at the station
	Reason   string    `json:"reason,omitempty"`
	Output   string    `json:"output,omitempty"`
	Evidence *Evidence `json:"evidence,omitempty"` // restart

	// FirstRelease is set by Read on a line that was written without its cause.
	FirstRelease bool `json:"-"`
}

// Evidence is what the broker showed before a restart destroyed it.
type Evidence struct {
	Ready       int64    `json:"ready"`
	Held        int64    `json:"held"`
	Redelivered int64    `json:"redelivered"` // since the last progress
	Consumers   []Holder `json:"consumers,omitempty"`
}

// Holder is a consumer that was stuck.
type Holder struct {
	Connection  string `json:"connection,omitempty"` // its name on the broker
	Label       string `json:"label,omitempty"`      // the name that the client gave it
	Client      string `json:"client,omitempty"`
	Address     string `json:"address,omitempty"`
	Held        *int64 `json:"held,omitempty"` // absent if its channel could not be seen
	Redelivered *int64 `json:"redelivered,omitempty"`
}

// Title is the event's kind as people read it. A finding that is over without a recovery is not
// called resolved.
func (e Event) Title() string {
	switch {
	case e.Event != Resolved, e.Cause == Recovery, e.Cause == "":
		return string(e.Event)
	case e.Cause == NotWatched:
		return "no longer watched"
	}
	return "closed without recovery"
}

// Notice is an event that people are told of.
type Notice struct {
	Event
	To    []string  // the notifiers that hear of it; nil is all
	Since time.Time // of an alert that is still open: when it was raised
}
