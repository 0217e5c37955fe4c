// Package report works out from the log what keeps failing.
package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"protect/protect/journal"
)

// Report ranks queues and servers by the incidents that began in a period.
type Report struct {
	Since    time.Time `json:"since"`
	Timezone string    `json:"timezone"`
	Total    *Row      `json:"total"`
	Queues   []*Row    `json:"queues"`
	Servers  []*Row    `json:"servers"`
}

// Row is the record of a queue, a server, or a broker that could not be read.
type Row struct {
	Broker string `json:"broker,omitempty"`
	Vhost  string `json:"vhost,omitempty"`
	Queue  string `json:"queue,omitempty"`
	Server string `json:"server,omitempty"`

	Incidents int                  `json:"incidents"`
	Kinds     map[journal.Kind]int `json:"kinds"`
	Open      int                  `json:"open"`
	ByHour    [24]int64            `json:"by_hour"`

	Restarts  int `json:"restarts"` // the three below, and those that cannot be judged
	Helped    int `json:"helped"`
	NotHelped int `json:"not_helped"`
	Failed    int `json:"failed"`

	Median *int64 `json:"median_recovery_seconds"` // nil if nothing recovered
	Worst  *int64 `json:"worst_recovery_seconds"`

	recoveries []int64
}

func newRow() *Row { return &Row{Kinds: map[journal.Kind]int{}} }

func (r *Row) finish() {
	if n := len(r.recoveries); n > 0 {
		slices.Sort(r.recoveries)
		r.Median, r.Worst = new((r.recoveries[(n-1)/2]+r.recoveries[n/2])/2), new(r.recoveries[n-1])
	}
}

func ranked(all []*Row) []*Row {
	rows := []*Row{}
	for _, r := range all {
		if r.Incidents+r.Restarts > 0 {
			r.finish()
			rows = append(rows, r)
		}
	}
	slices.SortFunc(rows, func(a, b *Row) int {
		return cmp.Or(b.Incidents-a.Incidents, b.Restarts-a.Restarts, strings.Compare(a.Server, b.Server),
			strings.Compare(a.Queue, b.Queue), strings.Compare(a.Broker, b.Broker), strings.Compare(a.Vhost, b.Vhost))
	})
	return rows
}
