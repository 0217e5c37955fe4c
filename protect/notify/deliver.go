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

	// Failed says that the pass could not be made, and General says why. It is no heartbeat, and
	// what the receiver knows of the queues must stay as it is.
	Failed bool
}

// heardBy leaves out the queues whose rules name other notifiers.
func (s Status) heardBy(n *rules.Notifier) Status {
	s.Queues = slices.DeleteFunc(slices.Clone(s.Queues), func(q Queue) bool { return !hears(n, q.To) })
	return s
}

// Message is what one receiver is given at one time.
type Message struct {
	news   []entry // worst first
	status Status
}

// Notifier reaches one receiver. It returns nil only if the receiver has accepted the message.
type Notifier interface {
	Notify(ctx context.Context, m Message) error
}

// table is a [notify.NAME] table and the file that it is in.
type table struct {
	*rules.Notifier
	file *rules.File
}

var notifiers = map[rules.NotifierKind]func(table) Notifier{
	rules.ZabbixNotifier:   func(t table) Notifier { return zabbix(t) },
	rules.WebhookNotifier:  func(t table) Notifier { return webhook(t) },
	rules.CommandNotifier:  func(t table) Notifier { return command(t) },
	rules.TextfileNotifier: func(t table) Notifier { return textfile(t) },
}

// Deliver serves all notifiers at once, until ctx ends, and removes from the outbox what
// they accepted. Without a status, Zabbix and Prometheus are left alone.
func Deliver(ctx context.Context, file *rules.File, o *Outbox, status *Status) error {
	left := make([][]entry, len(file.Notifiers))
	failures := make([]error, len(file.Notifiers))
	var running sync.WaitGroup
	for i, n := range file.Notifiers {
		m := Message{news: (*o)[n.Name]}
		left[i] = m.news
		switch {
		case n.Kind.GetsStatus() && status != nil:
			m.status = status.heardBy(n)
		case n.Kind.GetsStatus(), len(m.news) == 0:
			continue
		}
		running.Go(func() { left[i], failures[i] = send(ctx, notifiers[n.Kind](table{n, file}), m) })
	}
	running.Wait()
	for i, n := range file.Notifiers {
		o.set(n.Name, left[i])
		if failures[i] != nil {
			failures[i] = fmt.Errorf("notify.%s: %w", n.Name, failures[i])
		}
	}
	return errors.Join(failures...)
}

// tooLarge is a refusal that a message with less news might not meet.
type tooLarge struct{ error }

func (e tooLarge) Unwrap() error { return e.error }

// send gives the news in one message if it can, and returns what was not accepted. A receiver with
// a limit on size gets it in parts, or a large outage would be the one that it never hears of.
func send(ctx context.Context, to Notifier, m Message) (left []entry, err error) {
	const smallestPart = fewEvents / 2 // an entry can be two events
	left = m.news
	for size := len(left); ; {
		m.news = left[:min(size, len(left))]
		err = to.Notify(ctx, m)
		if errors.As(err, new(tooLarge)) && len(m.news) > smallestPart {
			size = max(len(m.news)/20, smallestPart) // steeply: a pass gives a costly `body` only three tries
			continue
		}
		if err != nil {
			return left, err
		}
		left = left[len(m.news):]
		if len(left) == 0 {
			return nil, nil
		}
	}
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
func kindNames(kinds []journal.Kind) []string {
	return journal.Names(slices.Compact(slices.SortedFunc(slices.Values(kinds), journal.Kind.Compare)))
}
