package station

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/text/encoding/htmlindex"

	"protect/protect/rules"
)

// decode returns the file in a message, or why that cannot be known exactly.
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
	encoding, err := encodingOf(s, d, name)
	if err != nil {
		return name, nil, err
	}
	data = d.Body
	if encoding == "base64" {
		if data, err = base64.StdEncoding.AppendDecode(nil, d.Body); err != nil {
			return name, nil, fmt.Errorf("the body is not base64: %w", err)
		}
	}
	return name, data, verify(d, name, data)
}

// encodingOf returns "base64" or "raw".
func encodingOf(s *rules.Sender, d *amqp.Delivery, name string) (string, error) {
	label := strings.ToLower(strings.TrimSpace(d.ContentEncoding))
	_, err := htmlindex.Get(label)
	isCharset := err == nil // Spring and others put the character set here
	isText := isCharset || strings.HasPrefix(strings.ToLower(d.ContentType), "text/")
	_, hasLength := header(d, "Length")
	_, hasSum := header(d, "SHA256")
	canVerify := hasLength || hasSum || hasExtension(name, ".xml")
	switch {
	case label == "base64":
		return "base64", nil
	case slices.Contains([]string{"identity", "binary", "8bit", "7bit"}, label):
		return "raw", nil
	case label != "" && !isCharset:
		return "", fmt.Errorf("the content_encoding %.40q is neither base64 nor identity", d.ContentEncoding)
	case s.Encoding != "auto":
		return s.Encoding, nil
	case isText && !canVerify: // NNNN is a report, and also base64 for three other bytes
		return "", errors.New("the message is labelled as text, and nothing shows whether that text is base64; " +
			"give it a content_encoding or a Length, or set encoding in the rules")
	case isText && verify(d, name, d.Body) == nil:
		return "raw", nil
	}
	return "base64", nil
}

// verify compares a file with its headers. Other clients may leave those out, and then only
// the content can show that it is cut off or packed.
func verify(d *amqp.Delivery, name string, data []byte) error {
	length, hasLength := header(d, "Length")
	if hasLength && length != strconv.Itoa(len(data)) {
		return fmt.Errorf("the file has %d bytes, which is not its Length header", len(data))
	}
	if want, hasSum := header(d, "SHA256"); hasSum {
		got := contentOf(data).sum
		if !strings.EqualFold(want, hex.EncodeToString(got[:])) {
			return errors.New("the file does not match its SHA256 header")
		}
		return nil
	}
	isPlain := func(extension string) bool { return hasExtension(name, extension) }
	if bytes.HasPrefix(data, []byte("\x1f\x8b\x08")) && slices.ContainsFunc([]string{".txt", ".csv", ".json", ".xml"}, isPlain) {
		return errors.New("the body is packed with gzip, but the name is that of a text file")
	}
	if len(data) == 0 && hasLength {
		return nil
	}
	return checkContent(name, data)
}

func header(d *amqp.Delivery, name string) (text string, given bool) {
	switch value := d.Headers[name].(type) {
	case nil:
		return "", false
	case []byte:
		return string(value), true
	default:
		return fmt.Sprint(value), true
	}
}
