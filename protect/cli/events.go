package cli

import (
	"fmt"
	"slices"
	"strings"

	"protect/protect/journal"
	"protect/protect/rules"
	"protect/protect/text"
)

// subjectOf names what an event is about, as briefly as the rules allow.
func subjectOf(file *rules.File, e journal.Event) string {
	text := e.Queue
	switch broker := file.Brokers[e.Broker]; {
	case e.Queue == "" && e.Server != "":
		return "server " + e.Server
	case e.Queue == "" && e.Broker != "":
		return "broker " + e.Broker
	case e.Queue == "":
		return "protect"
	case e.Vhost != "" && (broker == nil || broker.Vhost != e.Vhost):
		text += " (" + strings.TrimPrefix(e.Broker+", vhost "+e.Vhost, ", ") + ")"
	case e.Broker != "" && len(file.Brokers) > 1:
		text += " (" + e.Broker + ")"
	}
	if e.Server != "" {
		text += " on " + e.Server
	}
	return text
}

// eventLines writes events for people, with the script's output below those that withOutput picks.
func eventLines(file *rules.File, events []journal.Event, withOutput ...journal.Kind) (lines []string) {
	for _, e := range events {
		lines = append(lines, text.Printable(fmt.Sprintf("%s %s: %s", e.Title(), subjectOf(file, e), e.Reason)))
		if slices.Contains(withOutput, e.Event) {
			lines = append(lines, outputLines("  ", e.Output)...)
		}
	}
	return lines
}

func outputLines(indent, output string) (lines []string) {
	for line := range strings.Lines(strings.TrimRight(output, "\n")) {
		lines = append(lines, indent+"| "+text.Printable(strings.TrimRight(line, "\r\n")))
	}
	return lines
}
