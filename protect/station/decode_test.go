package station

import (
	"cmp"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/rules"
)

func TestMessagesOfOtherPublishers(t *testing.T) {
	const packed = "\x1f\x8b\x08\x00rain"
	for _, c := range []struct {
		name, body, contentType, contentEncoding, length, setting string
		want, flaw                                                string
	}{
		{body: "cmFpbg==", want: "rain"},
		{body: "NNNN", contentType: "text/plain", flaw: "labelled as text"},
		{body: "NNNN", contentEncoding: "UTF-8", flaw: "labelled as text"},
		{body: "NNNN", contentType: "text/plain", length: "4", want: "NNNN"},
		{body: "NNNN", contentType: "text/plain", setting: "raw", want: "NNNN"},
		{body: "NNNN", contentType: "text/plain", contentEncoding: "Identity", want: "NNNN"},
		{body: "cmFpbg==", contentType: "text/plain", length: "4", want: "rain"},
		{body: "cmFpbg==", contentType: "text/plain", setting: "base64", want: "rain"},
		{body: "cmFpbg==", contentEncoding: "BASE64", setting: "raw", want: "rain"},
		{name: "a.xml", body: "<a/>", contentType: "text/xml", want: "<a/>"},
		{name: "a.xml", body: "PGEvPg==", contentType: "text/plain", want: "<a/>"},
		{name: "a.xml", body: "PGE+", flaw: "ends inside <a>"},
		{body: "cmFpb", flaw: "not base64"},
		{body: "cmFp", length: "4", flaw: "not its Length"},
		{body: "", flaw: "empty"},
		{body: packed, contentEncoding: "gzip", setting: "raw", flaw: `"gzip" is neither`},
		{body: packed, setting: "raw", flaw: "packed with gzip"},
		{name: "a.txt.gz", body: packed, setting: "raw", want: packed},
	} {
		d := amqp.Delivery{Body: []byte(c.body), ContentType: c.contentType, ContentEncoding: c.contentEncoding}
		d.Headers = amqp.Table{"FileName": cmp.Or(c.name, "a.txt")}
		if c.length != "" {
			d.Headers["Length"] = c.length
		}
		_, data, err := decode(&rules.Sender{Encoding: cmp.Or(c.setting, "auto")}, &d)
		if c.flaw == "" && (err != nil || string(data) != c.want) || c.flaw != "" && (err == nil || !strings.Contains(err.Error(), c.flaw)) {
			t.Errorf("%+v: got %q, %v", c, data, err)
		}
	}
}
