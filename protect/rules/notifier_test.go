package rules

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestNotifierProblems(t *testing.T) {
	for text, want := range map[string]string{
		``:                                   "needs exactly one of",
		"textfile = 'a.prom'\ncommand = 'x'": "needs exactly one of",
		"webhook = 'http://h/TOKEN'\nwebhook_env = 'A'":          "give only one of webhook",
		`webhook = "h/TOKEN"`:                                    "must look like https://",
		`webhook = "https://h/%TOKEN"`:                           "must look like https://",
		`zabbix = "z"`:                                           "has no host",
		"zabbix = 'http://z/TOKEN'\nhost = 'h'":                  "must look like HOST or HOST:PORT",
		"zabbix = 'z:99999'\nhost = 'h'":                         "must look like HOST or HOST:PORT",
		"zabbix = 'z'\nhost = 'h'\nrepeat = '1h'":                "r.toml:4: repeat has no effect on a zabbix notifier",
		"command = 'x'\nbody = '.'":                              "body has no effect on a command notifier",
		`command = []`:                                           "command is empty",
		`command = [""]`:                                         "names no program",
		`command = "send --key TOKEN"`:                           "write a list",
		"command = 'x'\nevents = ['staled']":                     `did you mean "stalled"?`,
		"command = 'x'\nevents = ['resolved']":                   "nothing would be sent",
		"webhook_env = 'A'\nbody = '{'":                          "body is not valid jq",
		`textfile = "rules.log"`:                                 "must end in .prom",
		"textfile = 'a.prom'\n[notify.b]\ntextfile = './a.prom'": "notify.b would overwrite what notify.a writes",
	} {
		_, err := Parse("r.toml", ".", "[notify.a]\n"+text)
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "TOKEN") {
			t.Errorf("%s\ngot %s\nwant %s", text, got, want)
		}
	}
}

func TestNotifierSettings(t *testing.T) {
	dir := t.TempDir()
	settings := func(text string) []Setting {
		file, err := Parse("r.toml", dir, "[notify.a]\n"+text)
		if err != nil {
			t.Fatal(err)
		}
		if shown := fmt.Sprint(file.Notifiers[0].Settings()); strings.Contains(shown, "TOKEN") {
			t.Errorf("a secret shows in %s", shown)
		}
		return file.Notifiers[0].Settings()
	}
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"zabbix = 'z'\nhost = 'h'", "ZABBIX = ' z:10051 '\nhost = 'h'", true},
		{"zabbix = '[::1]'\nhost = 'h'", "zabbix = '[::1]:10051'\nhost = 'h'", true},
		{"command = 'x'\nevents = ['silent', 'held']", "command = ['x']\nevents = ['Held', 'silent', 'resolved']\nrepeat = '240m'", true},
		{"webhook = 'http://h/TOKEN'\nbody = '{a:1}'", "webhook = 'http://h/TOKEN'\nbody = '{ a: 1 }'", true},
		{"webhook = 'http://h/TOKEN1'", "webhook = 'http://h/TOKEN2'", false},
		{"command = ['x', 'TOKEN1']", "command = ['x', 'TOKEN2']", false},
	} {
		if slices.Equal(settings(c.a), settings(c.b)) != c.same {
			t.Errorf("same should be %v:\n%v\n%v", c.same, settings(c.a), settings(c.b))
		}
	}
	if got := settings("command = ['./send']"); !slices.Contains(got, Setting{"command", filepath.Join(dir, "send")}) {
		t.Errorf("a relative program should start at the file's folder: %v", got)
	}
}
