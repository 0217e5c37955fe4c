package notify

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"al.essio.dev/pkg/shellescape"

	"protect/protect/journal"
	"protect/protect/rules"
	"protect/protect/text"
)

const (
	maxLines   = 8
	maxSummary = 1800 // bytes; WeCom takes 2,048, which leaves room for a prefix in `body`
)

// batch is what a webhook or a command gets.
type batch struct {
	Summary string               `json:"summary"`
	Counts  map[journal.Kind]int `json:"counts"`
	Events  []journal.Event      `json:"events"`
}

// newBatch takes entries that are sorted worst first.
func newBatch(file *rules.File, entries []entry) batch {
	b := batch{Summary: summary(file, entries), Counts: map[journal.Kind]int{}}
	for _, e := range entries {
		events := []journal.Event{e.Event}
		if e.Began != nil {
			events = []journal.Event{*e.Began, e.Event}
		}
		for _, event := range events {
			b.Counts[event.Event] += e.count()
		}
		b.Events = append(b.Events, events...)
	}
	return b
}

func summary(file *rules.File, entries []entry) string {
	const roomForMore = len("\nand 1000000 more")
	written, command := headline(entries), "\n"+nextStep(file, entries)
	for i, e := range entries {
		line := "\n" + text.Shorten(inert(describe(file, e)), 700)
		if i == maxLines || len(written)+len(line)+roomForMore+len(command) > maxSummary {
			written += fmt.Sprintf("\nand %d more", len(entries)-i)
			break
		}
		written += line
	}
	return written + command
}

// headline counts the entries by their titles, in the order in which these first occur.
func headline(entries []entry) string {
	var titles []string
	counts := map[string]int{}
	for _, e := range entries {
		if counts[e.Title()] == 0 {
			titles = append(titles, e.Title())
		}
		counts[e.Title()] += e.count()
	}
	parts := make([]string, len(titles))
	for i, title := range titles {
		parts[i] = fmt.Sprintf("%d %s", counts[title], title)
	}
	return "protect: " + strings.Join(parts, ", ")
}

// describe writes one finding. It has the time, as the message may be hours late.
func describe(file *rules.File, e entry) string {
	clock := func(t time.Time) string { return t.In(file.Timezone).Format("01-02 15:04") }
	what := strings.TrimSpace(e.Title() + " " + e.Name)
	subject := e.Queue
	switch {
	case e.Queue == "" && e.Broker != "":
		subject = "broker " + e.Broker
	case e.Queue != "" && ambiguous(file, e.Event):
		subject += fmt.Sprintf(" (broker %s, vhost %s)", e.Broker, e.Vhost)
	}
	if e.Server != "" {
		subject += " on " + e.Server
	}
	when := "at " + clock(e.Time)
	if !e.Since.IsZero() {
		what = "still " + what
		when = "since " + clock(e.Since)
	}
	if e.Times > 1 {
		when += fmt.Sprintf(" (%d times)", e.Times)
	}
	reason := e.Reason
	if e.Began != nil {
		reason += "; it began with: " + e.Began.Reason
	}
	return strings.TrimSuffix(fmt.Sprintf("%s %s: %s", strings.TrimSpace(what+" "+subject), when, reason), ": ")
}

// ambiguous reports whether the queue's name alone does not say where it is.
func ambiguous(file *rules.File, e journal.Event) bool {
	return slices.ContainsFunc(file.Places(), func(p rules.Place) bool {
		return p != rules.Place{Broker: e.Broker, Vhost: e.Vhost} && file.RuleFor(p.ID(e.Queue)) != nil
	})
}

// markup starts mentions, links and formatting in chats, and macros in Zabbix.
const markup = "<@&`*~[{"

// inert swaps markup for its full-width twin, which reads the same and does nothing.
func inert(written string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(markup, r) {
			return r - '!' + '！'
		}
		return r
	}, text.Printable(written))
}

// nextStep is the command that explains the worst queue, from any folder.
func nextStep(file *rules.File, entries []entry) string {
	var flags string
	if path := filepath.Join(file.Dir, filepath.Base(file.Name)); path != "/etc/protect/rules.toml" {
		flags = " --rules " + shellWord(path)
	}
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.Queue != "" }); i >= 0 {
		e, command := entries[i], "protect check"+flags
		place := rules.Place{Broker: e.Broker, Vhost: e.Vhost}
		if ambiguous(file, e.Event) || file.RuleFor(place.ID(e.Queue)) == nil {
			command += " --broker " + shellWord(e.Broker) + " --vhost " + shellWord(e.Vhost)
		}
		if strings.HasPrefix(e.Queue, "-") {
			command += " --"
		}
		if command += " " + shellWord(e.Queue); len(command) <= maxSummary*2/3 {
			return command
		}
	}
	return "protect status" + flags
}

// shellWord quotes text for a shell. What a chat would act on or alter is spelt in octal, as $'\100'.
func shellWord(text string) string {
	fragile := func(r rune) bool {
		return strings.ContainsRune(markup, r) || !unicode.IsPrint(r)
	}
	if !strings.ContainsFunc(text, fragile) {
		return shellescape.Quote(text)
	}
	var word strings.Builder
	for _, r := range text {
		if !fragile(r) && r != '\'' && r != '\\' && r != '!' {
			word.WriteRune(r)
			continue
		}
		for _, b := range []byte(string(r)) {
			fmt.Fprintf(&word, `\%03o`, b)
		}
	}
	return "$'" + word.String() + "'"
}
