package journal

import "slices"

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
	Unprotected   Kind = "unprotected"
	Restart       Kind = "restart"
	RestartFailed Kind = "restart_failed"
	WouldRestart  Kind = "would_restart"
	NotHelping    Kind = "not_helping"
	Held          Kind = "held"
	Paused        Kind = "paused"
	Resumed       Kind = "resumed"
	Resolved      Kind = "resolved"
)

// Trait is something that is true of a kind.
type Trait uint8

// The traits.
const (
	IsVerdict  Trait = 1 << iota // a queue can be given it
	IsIncident                   // the report counts it
	IsAlert                      // a notifier hears of it by default
	OnRequest                    // a notifier hears of it if its `events` says so
	IsMild                       // a verdict that is a warning to Nagios
)

type kindRow struct {
	kind   Kind
	traits Trait
}

// kinds has every kind of the watchdog, ordered by how soon a person should look.
var kinds = []kindRow{
	{Unprotected, IsAlert},
	{NotHelping, IsAlert},
	{RestartFailed, IsAlert},
	{Held, IsAlert},
	{Stalled, IsVerdict | IsIncident | IsAlert},
	{Missing, IsVerdict | IsIncident | IsAlert},
	{Unforwarded, IsVerdict | IsIncident | IsAlert},
	{Silent, IsVerdict | IsIncident | IsAlert},
	{Alert, IsVerdict | IsIncident | IsAlert},
	{Unknown, IsVerdict | IsIncident | IsAlert},
	{Lagging, IsVerdict | IsIncident | IsAlert | IsMild},
	{Restart, OnRequest}, // a large outage would send a message every minute
	{WouldRestart, OnRequest},
	{Backlog, IsVerdict | IsMild},
	{Paused, 0},
	{Resumed, 0},
	{Resolved, 0},
	{OK, IsVerdict},
}

func (k Kind) rank() int {
	return slices.IndexFunc(kinds, func(row kindRow) bool { return row.kind == k })
}

// Compare sorts the worse kind first.
func (k Kind) Compare(other Kind) int { return k.rank() - other.rank() }

// Has reports whether the kind has any of the traits.
func (k Kind) Has(traits Trait) bool {
	rank := k.rank()
	return rank >= 0 && kinds[rank].traits&traits != 0
}

// Kinds lists, worst first, the kinds that have any of the traits; with none given, all.
func Kinds(traits ...Trait) (list []Kind) {
	for _, row := range kinds {
		if len(traits) == 0 || slices.ContainsFunc(traits, row.kind.Has) {
			list = append(list, row.kind)
		}
	}
	return list
}

// Names writes kinds as text.
func Names(list []Kind) (names []string) {
	for _, kind := range list {
		names = append(names, string(kind))
	}
	return names
}
