package diff

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"protect/protect/rules"
	"protect/protect/testkit/lab"
)

// parse takes rules as inline tables, separated by semicolons.
func parse(t *testing.T, list string) *rules.File {
	t.Helper()
	text := "defaults = { servers = 'a', path = '/p', script = 's' }\nrule = ["
	for rule := range strings.SplitSeq(list, ";") {
		if rule != "" {
			text += "{" + rule + "},\n"
		}
	}
	file, err := rules.Parse("r.toml", "/", text+"]")
	lab.Must(t, err)
	return file
}

func TestChanges(t *testing.T) {
	const family = `match = 'Q_(?<n>.+)', script = '${n}.sh'`
	for _, c := range [][3]string{
		{`queue = 'Q_1', script = '1.sh'`, family, "added: now watched"},
		{`queue = 'Q_1', script = 'one.sh'`, family, "target: script one.sh 1.sh; added: now watched"},
		{`queue = 'Q_1', script = '1.sh';` + family, family, ""},
		{`queue = 'Q_$', script = '1.sh';` + family, family, "lost: no longer watched"},
		{family, `queue = 'Q_1';` + family, "target: script 1.sh s"},
		{family, `queue = 'Q_1', enabled = false;` + family, "lost: no longer watched"},
		{`queue = 'A'; queue = 'B'`, `queue = 'A', vhost = 'v'; queue = 'B', vhost = 'v'`, "target: vhost / v"},
		{`queue = 'A'`, `match = '.*', vhost = 'v'`, "target: vhost / v; added: now watched"},
		{family, family + `, vhost = 'v'`, "target: vhost / v"},
		{`queue = 'A'`, `queue = 'A', restart = false`, "lost: restart true false"},
		{`queue = 'A'`, `queue = 'A', for = '2m'`, "threshold: for auto 2m"},
		{`queue = 'A'`, `queue = 'A', for = ' AUTO', silent_after = 'Auto'`, "added: silent_after  auto"},
		{`queue = 'A', silent_after = 'auto'`, `queue = 'A'`, "lost: silent_after auto"},
		{`queue = 'A', silent_after = 'auto'`, `queue = 'A', silent_after = 'auto', hours = '01:00-02:00'`, "threshold: hours"},
		{`queue = 'A'`, `queue = 'A', servers = []`, "lost: servers a"},
		{`queue = 'A', alerts.x = '.consumers < 2'`, `queue = 'A', alerts.y = 'true'`, "lost: alerts.x .consumers < 2; added: alerts.y"},
		{`queue = 'A', servers = []`, `queue = 'A', servers = [], script = 't', hours = '01:00-02:00'`, ""},
		{`queue = 'A', servers = ['DPC14']`, `queue = 'A', servers = ['dpc14']`, "target: servers"}, // Host in ssh's config minds letter case
		{`queue = 'A', command = 'systemctl restart a'`, `queue = 'A', command = 'systemctl stop webhook-worker'`,
			"target: command systemctl restart a systemctl stop webhook-worker"},
		{`queue = 'A'`, `queue = 'A', args = ['token-service']`, `target: args ["restart"] ["token-service"]`},
		{`queue = 'A', alerts.x = 'false'`, `queue = 'A', alerts.x = 'true'`, "added: alerts.x"},
		{`match = 'A.*'; match = 'B.*'`, `match = 'B.*'; match = 'A.*'`, "target: patterns are in another order"},
		{`match = 'A1.*'; match = 'A.*', servers = []`, `match = 'A.*', servers = []; match = 'A1.*'`, "lost: a pattern may now take; target: patterns are in another order"},
		{`match = 'A.*'`, `match = '.*1', enabled = false; match = 'A.*'`, "lost: a pattern may now take; other: pattern added"},
		{`match = 'A.*'`, `match = 'A1.*', servers = 'b'; match = 'A.*'`, "target: a pattern may now take; target: servers a b"},
		{`match = 'A.*'`, `match = 'A.+'`, "lost: no longer watched; other: pattern added"},
		{`match = 'A.+'`, `match = 'A.*'`, "added: now watched; other: pattern removed"},
		{`match = 'A.*'; match = 'A1'`, `match = 'A.*'`, ""},
	} {
		changes := Compare(parse(t, c[0]), parse(t, c[1]), nil)
		want := slices.DeleteFunc(strings.Split(c[2], "; "), func(s string) bool { return s == "" })
		if !slices.EqualFunc(changes, want, func(c *Change, want string) bool {
			return strings.HasPrefix(fmt.Sprintf("%s: %s %s %s", c.Risk, c.Key, c.Old, c.New), want)
		}) {
			t.Errorf("%s\n%s\nwant %s\n%s", c[0], c[1], c[2], strings.Join(Text(changes), "\n"))
		}
	}
}

func TestEveryKeyOfABrokerAndOfSSHIsCompared(t *testing.T) {
	compared := tables(parse(t, ""))
	for _, table := range []string{"broker.main", "ssh"} {
		_, err := rules.Parse("r.toml", "/", "["+table+"]\ncertainly_unknown = 1")
		_, keys, _ := strings.Cut(fmt.Sprint(err), "known here: ")
		for key := range strings.SplitSeq(keys, ", ") {
			isCompared := slices.ContainsFunc(compared[table], func(s rules.Setting) bool { return s.Key == key })
			if !isCompared && key != "vhost" { // which shows in the rules that take it
				t.Errorf("%s.%s is not compared", table, key)
			}
		}
	}
}

func TestNoChangeMeansThatEveryQueueIsTreatedAlike(t *testing.T) {
	random, alike := rand.New(rand.NewPCG(9, 10)), 0
	pick := func(list ...string) string { return list[random.IntN(len(list))] }
	rule := func() string {
		return pick("queue = 'a'", "queue = 'ab'", "match = '.*'", "match = 'a.*'", "match = '.*b'", "match = 'a|b'", "match = '[ab]'") +
			pick("", "", ", enabled = false", ", servers = 'b'", ", vhost = 'v'")
	}
	behaviour := func(file *rules.File) (all string) {
		for _, vhost := range []string{"/", "v"} {
			for _, name := range []string{"a", "b", "ab", "ac", "cb", "c"} {
				if r := file.RuleFor(rules.Place{Broker: "main", Vhost: vhost}.ID(name)); r != nil && r.Enabled {
					all += fmt.Sprint(vhost, name, r.Servers)
				}
			}
		}
		return all
	}
	for range 3000 {
		before := []string{rule(), rule(), rule(), rule()}
		after := slices.Clone(before)
		after[random.IntN(4)] = pick(rule(), "")
		if i, j := random.IntN(4), random.IntN(8); j < 4 {
			after[i], after[j] = after[j], after[i]
		}
		old, now := parse(t, strings.Join(before, ";")), parse(t, strings.Join(after, ";"))
		if len(Compare(old, now, nil)) > 0 {
			continue
		}
		if alike++; behaviour(old) != behaviour(now) {
			t.Fatalf("no change was found between\n%q\n%q", before, after)
		}
	}
	if alike < 100 {
		t.Errorf("only %d pairs were alike", alike)
	}
}
