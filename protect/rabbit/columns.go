package rabbit

import (
	"slices"
	"strings"

	"protect/protect/reading"
	"protect/protect/rules/expr"
)

var (
	stateColumns   = []string{"name", "type", "state", "members", "online"}
	traitColumns   = []string{"durable", "auto_delete", "exclusive", "arguments", "effective_policy_definition"}
	depthColumns   = []string{"messages_ready", "messages_unacknowledged"}
	counterColumns = []string{
		"message_stats.publish", "message_stats.deliver_get", "message_stats.redeliver", "message_stats.ack",
		"message_stats.deliver_no_ack", "message_stats.get_no_ack", "message_stats.get",
	}
)

// columnsFor returns the columns that a listing needs to give so much detail.
func columnsFor(need reading.Need, level detail) []string {
	fields := need.Fields
	if level == detailed {
		fields = slices.Concat(fields, need.BusyFields)
	}
	columns := append([]string{"messages", "consumers"}, stateColumns...)
	for _, field := range fields {
		columns = append(columns, field[0]) // all of it: the broker changes the shape of an object that it filters
	}
	work := need.Work && level == detailed
	if work || need.Traits || slices.Contains(columns, "durable") { // FromJSON takes durable for a sign of them all
		columns = append(columns, traitColumns...)
	}
	if work || need.Arrivals {
		columns = append(columns, depthColumns...)
		if !slices.Contains(columns, "message_stats") {
			columns = append(columns, counterColumns...)
		}
	}
	slices.Sort(columns)
	return slices.Compact(columns)
}

func hasCounters(columns []string) bool {
	return slices.ContainsFunc(columns, func(column string) bool { return strings.HasPrefix(column, "message_stats") })
}

func listable(fields []expr.Field) bool {
	return !slices.ContainsFunc(fields, func(field expr.Field) bool { return !Listable(field[0]) })
}
