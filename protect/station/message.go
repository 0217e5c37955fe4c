package station

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/rules"
)

const (
	resentHeader = "Resent" // marks a repeat that a person asked for, which receive must not drop
	landedHeader = "Landed" // when the file landed in the inbox, in Unix milliseconds
)

// encode makes the message for a file, and its routing key.
func encode(s *rules.Sender, f *file, now time.Time) (key string, message amqp.Publishing) {
	station, centre := f.origin, s.Centre
	if f.ofCentre {
		station, centre = s.Station, f.origin
	}
	sender := cmp.Or(s.Station, f.origin)
	fields := map[string]string{"${type}": f.code, "${station}": station, "${centre}": centre, "${sender}": sender, "${role}": s.Role}
	fill := func(text string) string {
		return rules.SenderField.ReplaceAllStringFunc(text, func(written string) string { return fields[written] })
	}
	message = amqp.Publishing{
		MessageId: f.id.String(), Timestamp: now, DeliveryMode: amqp.Persistent,
		ContentType: "application/octet-stream", ContentEncoding: "identity", Body: f.data,
		Headers: amqp.Table{
			"TYPE": f.code, "IIIII": station, "CCCC": centre, "Sender": sender, "Role": s.Role,
			"OTime": f.stamp, "SendTime": now.UTC().Format(nameTime),
			"FileName": f.name, "BBB": f.correction, "Length": f.size, "SHA256": hex.EncodeToString(f.sum[:]),
		},
	}
	for name, value := range s.Headers {
		message.Headers[name] = fill(value)
	}
	if f.in == sendback {
		message.Headers[resentHeader] = true
	} else {
		message.Headers[landedHeader] = f.landed.UnixMilli()
	}
	if s.Encoding != "raw" {
		message.ContentEncoding, message.Body = "base64", base64.StdEncoding.AppendEncode(nil, f.data)
	}
	return fill(s.RoutingKey), message
}
