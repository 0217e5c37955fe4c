package station

import (
	"cmp"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/journal"
	"protect/protect/text"
)

// version is one content of a name, as it arrived.
type version struct {
	name   string
	data   []byte
	landed time.Time // zero if the message does not say
	asked  bool      // a person had it sent again
}

func versionIn(d *amqp.Delivery, name string, data []byte) version {
	v := version{name: name, data: data, asked: d.Headers[resentHeader] != nil}
	written, _ := header(d, landedHeader)
	if milliseconds, err := strconv.ParseInt(written, 10, 64); err == nil && milliseconds > 0 {
		v.landed = time.UnixMilli(milliseconds)
	}
	return v
}

// receipt is the log's line for a file. A duplicate has the same facts, because that is how
// a backup which repeats its main is heard.
func receipt(d *amqp.Delivery, v version, kind journal.Kind, reason string) journal.Event {
	field := func(name string) string {
		value, _ := header(d, name)
		return text.Shorten(value, 100)
	}
	event := journal.Event{
		Event: kind, File: v.name, Reason: reason, Size: int64(len(v.data)),
		Station: cmp.Or(field("Sender"), field("IIIII")), Role: field("Role"), Type: field("TYPE"),
	}
	timedBefore := kind == Duplicate && d.Redelivered
	if !v.landed.IsZero() && !timedBefore {
		event.DelayMS = new(time.Since(v.landed).Milliseconds())
	}
	return event
}
