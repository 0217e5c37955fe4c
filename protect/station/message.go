package station

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/rules"
)

// resentHeader marks a repeat that a person asked for, which receive must not drop.
const resentHeader = "Resent"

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
			"OTime": f.time.Format(nameTime), "SendTime": now.UTC().Format(nameTime),
			"FileName": f.name, "BBB": f.correction, "Length": f.size, "SHA256": hex.EncodeToString(f.sum[:]),
		},
	}
	for name, value := range s.Headers {
		message.Headers[name] = fill(value)
	}
	if f.in == sendback {
		message.Headers[resentHeader] = true
	}
	if s.Encoding == "base64" {
		message.ContentEncoding, message.Body = "base64", base64.StdEncoding.AppendEncode(nil, f.data)
	}
	return fill(s.RoutingKey), message
}

// decode returns the file in a message. Other clients may leave out Length and SHA256.
func decode(s *rules.Sender, d *amqp.Delivery) (name string, data []byte, err error) {
	name, given := header(d, "FileName")
	if !given {
		return "", nil, errors.New("the message has no FileName header")
	}
	if err := checkPlain(name); err != nil {
		return name, nil, err
	}
	if strings.EqualFold(name, string(rejected)) {
		return name, nil, errors.New("the name is that of the folder for rejected messages")
	}
	data = d.Body
	if d.ContentEncoding == "base64" || d.ContentEncoding != "identity" && s.Encoding == "base64" {
		if data, err = base64.StdEncoding.AppendDecode(nil, d.Body); err != nil {
			return name, nil, fmt.Errorf("the body is not base64: %w", err)
		}
	}
	got := contentOf(data)
	if want, given := header(d, "Length"); given && want != fmt.Sprint(got.size) {
		return name, nil, fmt.Errorf("the file has %d bytes, which is not its Length header", got.size)
	}
	if want, given := header(d, "SHA256"); given && !strings.EqualFold(want, hex.EncodeToString(got.sum[:])) {
		return name, nil, errors.New("the file does not match its SHA256 header")
	}
	return name, data, nil
}

func header(d *amqp.Delivery, name string) (text string, given bool) {
	value := d.Headers[name]
	if raw, ok := value.([]byte); ok {
		return string(raw), true
	}
	return fmt.Sprint(value), value != nil
}
