// Package notify tells people and monitoring systems what a pass found.
package notify

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"protect/protect/cred"
	"protect/protect/journal"
	"protect/protect/rules"
	"protect/protect/text"
)

// Queue is a watched queue at the end of a pass.
type Queue struct {
	Broker, Vhost, Name string
	Verdict             journal.Kind
	Reason              string
	Messages            *int64         // nil is unknown
	Open                []journal.Kind // alerts raised and not resolved; they outlast an unknown verdict
	Paused              bool
	To                  []string // the notifiers that hear of it; nil is all
}

// Status is what Zabbix and Prometheus get each pass.
type Status struct {
	Time    time.Time
	Queues  []Queue
	General []journal.Event // open alerts that are not about one queue
}

// heardBy leaves out the queues whose rules name other notifiers.
func (s Status) heardBy(n *rules.Notifier) Status {
	s.Queues = slices.DeleteFunc(slices.Clone(s.Queues), func(q Queue) bool { return !hears(n, q.To) })
	return s
}

// Deliver serves all notifiers at once, until ctx ends, and removes from the outbox what
// they accepted. Without a status, Zabbix and Prometheus are left alone.
func Deliver(ctx context.Context, file *rules.File, o *Outbox, status *Status) error {
	notifiers := slices.DeleteFunc(slices.Clone(file.Notifiers), func(n *rules.Notifier) bool {
		if n.Zabbix != "" || n.Textfile != "" {
			return status == nil
		}
		return len((*o)[n.Name]) == 0
	})
	failures := make([]error, len(notifiers))
	var running sync.WaitGroup
	for i, n := range notifiers {
		running.Go(func() { failures[i] = deliver(ctx, file, n, (*o)[n.Name], status) })
	}
	running.Wait()
	for i, n := range notifiers {
		if failures[i] == nil {
			o.set(n.Name, nil)
		} else {
			failures[i] = fmt.Errorf("notify.%s: %w", n.Name, failures[i])
		}
	}
	return errors.Join(failures...)
}

func deliver(ctx context.Context, file *rules.File, n *rules.Notifier, pending []entry, status *Status) error {
	switch {
	case n.Zabbix != "":
		return sendToZabbix(ctx, file, n, pending, status.heardBy(n))
	case n.Textfile != "":
		return writeTextfile(n.Textfile, status.heardBy(n))
	case n.Command != nil:
		return runCommand(ctx, file, n.Command, newBatch(file, pending))
	}
	return post(ctx, n, newBatch(file, pending))
}

var errLate = errors.New("no answer in time")

// quote makes what a receiver said fit for an error. Receivers echo what they were sent,
// whole or in part, and any part of a URL or an argument may be the token.
func quote(said string, secrets ...string) string {
	var parts []string
	for _, secret := range secrets {
		for _, part := range strings.FieldsFunc(secret, func(r rune) bool { return strings.ContainsRune("/?&=:@#\"', ", r) }) {
			decoded, _ := url.PathUnescape(part)
			parts = append(parts, part, decoded, url.QueryEscape(part), url.PathEscape(decoded))
		}
	}
	slices.SortFunc(parts, func(a, b string) int { return len(b) - len(a) })
	for _, part := range parts {
		if len(part) >= 4 {
			said = cred.NewSecret(part).Redact(said)
		}
	}
	return text.Printable(text.Shorten(strings.Join(strings.Fields(said), " "), 300))
}

// kindNames lists each kind once, worst first.
func kindNames(kinds []journal.Kind) (names []string) {
	for _, kind := range slices.Compact(slices.SortedFunc(slices.Values(kinds), journal.Kind.Compare)) {
		names = append(names, string(kind))
	}
	return names
}
