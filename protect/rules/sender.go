package rules

import "protect/protect/table"

// Sender is a [send.NAME] table.
type Sender struct{ Name string }

func (l *loader) senders(tables table.Value) {
	tables.Problem("", "this version has no sender")
}
