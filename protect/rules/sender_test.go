package rules

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"protect/protect/testkit/lab"
)

const aSender = `[send.a]
url = 'amqp://h'
exchange = 'X'
inbox = 'a/in'
archive = 'a'
type = [{match = '.*', code = 'C'}]
`

// editSender replaces the line of aSender that has the same key, or adds the text.
func editSender(text string) string {
	key, _, _ := strings.Cut(text, " ")
	for line := range strings.Lines(aSender) {
		if strings.HasPrefix(line, key+" ") {
			return strings.Replace(aSender, line, text+"\n", 1)
		}
	}
	return aSender + text
}

func TestSenderProblems(t *testing.T) {
	second := func(inbox, archive string) string {
		return strings.NewReplacer("send.a", "send.b", "'a/in'", inbox, "'a'", archive).Replace(aSender)
	}
	for text, want := range map[string]string{
		"url = 'http://h'":                        "r.toml:2: the url must look like amqp://",
		"url = 'amqp://u:TOKEN@h'":                "must not hold a user or password",
		"url = 'amqp://h/?password=TOKEN'":        "without ? or #",
		"url = 'amqp://h/v'\nvhost = 'w'":         `the url names the vhost "v", but vhost is "w"`,
		"ca_file = 'ca.pem'":                      "does not use TLS",
		"routing_key = '${tpye}'":                 "there is no ${tpye}",
		"headers.A = '${type'":                    "a ${ has no }",
		"headers.SHA256 = 'x'":                    "cannot be replaced",
		"headers.CC = 'x'":                        "keeps the header CC",
		"role = 'spare'":                          `there is no "spare"`,
		"keep = '0s'":                             "keep must be more than zero",
		"type = []":                               "every file would be rejected",
		"type = [{match = '*.xml', code = 'C'}]":  "not a glob",
		"type = [{match = '.*'}]":                 "needs both match and code",
		"inbox = 'A/Sendback/x'":                  "the inbox is in one of the archive's folders",
		"inbox = '.'":                             "the inbox holds the rules",
		"password_file = 'a/in/secret'":           "the inbox holds the rules, log, state or password file",
		second("'a/in/'", "'b'"):                  "send.b has the same inbox as send.a",
		second("'b'", "'a'"):                      "send.b has the same archive as send.a",
		second("'a/error'", "'b'"):                "overlap",
		"[send.b]\nuser = 'guest'":                "send.b has no url",
		"[send.b]\nurl = 'amqp://h'\nkeep = '1d'": "send.b has no inbox",
	} {
		_, err := Parse("r.toml", ".", editSender(text))
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "TOKEN") {
			t.Errorf("%s\ngot %s\nwant %s", text, got, want)
		}
	}
}

func TestSenderSettings(t *testing.T) {
	plain := mustParse(t, aSender).Senders[0]
	for text, same := range map[string]bool{
		"url = 'AMQP://H:5672/%2f'": true,
		"settle = 'Auto'":           true,
		"settle = '5s'":             false,
		"role = 'Main'":             true,
		"type = [{match = '.*', code = 'C', backup_code = 'C'}]": true,
		"url = 'amqps://h'":       false,
		"url = 'amqp://h/v'":      false,
		"headers.Token = 'TOKEN'": false,
		"headers.BBB = ''":        false,
		"type = [{match = '.*', code = 'C', max_age = '1d'}]": false,
	} {
		file, err := Parse("r.toml", filepath.Dir(plain.Archive), editSender(text))
		lab.Must(t, err)
		if got := file.Senders[0].Settings(); slices.Equal(got, plain.Settings()) != same {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

func TestReceiverNeedsOnlyAURL(t *testing.T) {
	if s := mustParse(t, "[send.a]\nurl = 'amqps://h/v'").Senders[0]; s.URL != "amqps://h:5671" || s.Vhost != "v" {
		t.Errorf("got %+v", s)
	}
}
