// Package journal defines events, writes the JSON Lines log and reads it back.
package journal

import (
	"slices"
	"strings"
	"time"
)

// Kind names a verdict or an event.
type Kind string

// The verdicts. All but OK are also events.
const (
	OK          Kind = "ok"
	Backlog     Kind = "backlog"
	Stalled     Kind = "stalled"
	Lagging     Kind = "lagging"
	Silent      Kind = "silent"
	Unforwarded Kind = "unforwarded"
	Alert       Kind = "alert"
	Missing     Kind = "missing"
	Unknown     Kind = "unknown"
)

// The watchdog's other events.
const (
	Restart       Kind = "restart"
	RestartFailed Kind = "restart_failed"
	WouldRestart  Kind = "would_restart"
	NotHelping    Kind = "not_helping"
	Held          Kind = "held"
	Paused        Kind = "paused"
	Resumed       Kind = "resumed"
	Resolved      Kind = "resolved"
)

// The reason of a Resolved ends in one of these when the finding is over but nothing recovered.
// They are part of the log's format.
const (
	Unwatched   = "no rule watches the queue now"
	RuleChanged = "the rule has changed"
	Gone        = "the queue is gone"
	GoneForGood = "the queue has been gone for a day and is no longer expected"
)

// WorstFirst orders the watchdog's kinds by how soon a person should look.
var WorstFirst = []Kind{
	NotHelping, RestartFailed, Held, Stalled, Missing, Unforwarded, Silent, Alert, Unknown,
	Lagging, Restart, WouldRestart, Backlog, Paused, Resumed, Resolved, OK,
}

// Compare sorts the worse kind first.
func (k Kind) Compare(other Kind) int {
	return slices.Index(WorstFirst, k) - slices.Index(WorstFirst, other)
}

// Event is one line of the log. An event about a whole broker has no Queue.
type Event struct {
	Time     time.Time `json:"time"`
	Event    Kind      `json:"event"`
	Of       Kind      `json:"of,omitempty"`   // resolved: the event that ended
	Name     string    `json:"name,omitempty"` // alert: the NAME of alerts.NAME
	Broker   string    `json:"broker,omitempty"`
	Vhost    string    `json:"vhost,omitempty"`
	Queue    string    `json:"queue,omitempty"`
	Messages *int64    `json:"messages,omitempty"`
	Server   string    `json:"server,omitempty"`
	Shared   []string  `json:"shared,omitempty"`  // restart: other stalled queues of the same program
	Seconds  int64     `json:"seconds,omitempty"` // resolved: how long since the event that ended
	File     string    `json:"file,omitempty"`    // send and receive
	Reason   string    `json:"reason,omitempty"`
	Output   string    `json:"output,omitempty"`
}

// Recovered reports whether a Resolved is good news.
func (e Event) Recovered() bool {
	return !slices.ContainsFunc([]string{Unwatched, RuleChanged, Gone, GoneForGood}, func(why string) bool { return strings.HasSuffix(e.Reason, why) })
}

// Notice is an event that people are told of.
type Notice struct {
	Event
	To    []string  // the notifiers that hear of it; nil is all
	Since time.Time // of an alert that is still open: when it was raised
}
