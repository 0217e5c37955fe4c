package rules

import "protect/protect/table"

// Notifier is a [notify.NAME] table.
type Notifier struct{ Name string }

func (l *loader) notifiers(tables table.Value) {
	tables.Problem("", "this version has no notifiers")
}
