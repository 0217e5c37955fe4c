package rules

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"protect/protect/testkit/lab"
)

// documented returns the key and default of each row of docs/rules.md, by heading.
func documented(t *testing.T) map[string][]Setting {
	text, err := os.ReadFile(filepath.Join(lab.Root(), "docs", "rules.md"))
	lab.Must(t, err)
	rows, heading := map[string][]Setting{}, ""
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, "##") {
			heading = strings.Trim(line, "#` \r\n")
		} else if cells := strings.Split(line, " | "); strings.HasPrefix(line, "| `") {
			rows[heading] = append(rows[heading], Setting{strings.TrimSuffix(strings.Trim(cells[0], "|` "), ".NAME"), strings.ReplaceAll(cells[1], `\|`, "|")})
		}
	}
	return rows
}

// settingsOf lists every effective value of a file with at most one table of each kind.
func settingsOf(f *File) []Setting {
	b := f.Brokers["main"]
	list := []Setting{{"top", fmt.Sprint(f.State, f.Log, f.MaxRestarts, f.Timezone, f.SSH, b.URLs, b.Login, b.Vhost, b.Timeout)}}
	for _, r := range f.Rules {
		list = append(list, r.Settings()...)
	}
	for _, n := range f.Notifiers {
		list = append(list, n.Settings()...)
	}
	for _, s := range f.Senders {
		list = append(list, s.Settings()...)
	}
	return list
}

func TestTheReferenceHasEveryKeyAndDefault(t *testing.T) {
	const sender = "[send.a]\nurl = 'amqp://a'\nexchange = 'x'\ninbox = 'in'\narchive = 'out'\n"
	rows := documented(t)
	for heading, above := range map[string]string{
		"Top level":          "",
		"[[rule]]":           "[[rule]]\nqueue = 'Q'\n",
		"[broker.NAME]":      "[broker.main]\n",
		"[ssh]":              "[ssh]\n",
		"[notify.NAME]":      "[notify.a]\nwebhook_env = 'HOOK'\n",
		"[send.NAME]":        sender + "type = [{ match = 'a', code = 'b' }]\n",
		"[[send.NAME.type]]": sender + "[[send.a.type]]\nmatch = 'a'\ncode = 'b'\n",
	} {
		list := rows[heading]
		if heading == "[broker.NAME]" || heading == "[send.NAME]" {
			list = slices.Concat(list, rows["Logging in"])
		}
		var names []string
		defaults := settingsOf(mustParse(t, above))
		for _, row := range list {
			names = append(names, row.Key)
			if literal, ok := strings.CutPrefix(row.Value, "`"); ok {
				if got := settingsOf(mustParse(t, above+row.Key+" = "+strings.TrimSuffix(literal, "`"))); !slices.Equal(got, defaults) {
					t.Errorf("%s: the default of %s is not %s", heading, row.Key, row.Value)
				}
			} else if i := slices.IndexFunc(defaults, func(s Setting) bool { return s.Key == row.Key }); i >= 0 && row.Value == "none" &&
				defaults[i].Value != "" && !strings.Contains(above, row.Key) {
				t.Errorf("%s: %s has the default %s", heading, row.Key, defaults[i].Value)
			}
		}
		_, err := Parse("r", ".", above+"certainly_unknown = 1")
		_, hint, _ := strings.Cut(fmt.Sprint(err), "known here: ")
		want := strings.Split(hint, ", ")
		switch heading {
		case "[[rule]]":
			want = slices.Clone(ruleKeyNames)
		case "Top level":
			names = append(names, "broker", "defaults", "group", "notify", "rule", "send", "ssh")
		}
		slices.SortFunc(names, cmp.Compare)
		if slices.Sort(want); !slices.Equal(names, want) {
			t.Errorf("%s documents\n%v, but the code has\n%v", heading, names, want)
		}
	}
}
