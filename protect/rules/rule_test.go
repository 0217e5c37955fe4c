package rules

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"protect/protect/rules/expr"
	"protect/protect/testkit/lab"
)

const layered = `
[broker.raw]
vhost = "obs"
[broker.split]
url = "https://mq2:15671/rabbitmq/api/"

[defaults]
broker = "split"
for = "1m"
cooldown = "1m"
silent_after = "1m"
lagging_after = "1m"
alerts.a = "true"

[group.first]
cooldown = "2m"
silent_after = "2m"
lagging_after = "2m"
command = "systemctl restart x"
alerts.b = "true"
[group.second]
silent_after = "3m"
lagging_after = "3m"
servers = ["DPC14", "dpc14:22", "root@DPC14", "LOCAL"]
path = "exec/"
script = "${code}.sh"
args = ["restart", "${code}"]

[[rule]]
match = 'S_(?<code>.*)_\d+|T_(?<code>.*)'
use = ["first", "second"]
lagging_after = "4m"
alerts.a = "false"
upstream = { broker = "raw", queue = "O_${code}" }

[[rule]]
match = 'S.*'

[[rule]]
queue = "S_exact_1"

[[rule]]
queue = "S_off_1"
enabled = false
`

var split = Place{"split", "/"}

func TestRuleBeatsLaterGroupBeatsEarlierBeatsDefaults(t *testing.T) {
	file := mustParse(t, layered)
	for _, want := range []Setting{
		{"for", "1m"}, {"cooldown", "2m"}, {"silent_after", "3m"}, {"lagging_after", "4m"},
		{"command", ""}, {"script", "${code}.sh"}, {"alerts.a", "false"}, {"alerts.b", "true"},
		{"upstream", "O_${code} (broker raw, vhost obs)"},
	} {
		if got := file.Rules[0].Settings(); !slices.Contains(got, want) {
			t.Errorf("%v lacks %v", got, want)
		}
	}
	if other := file.Rules[1].Alerts; len(other) != 1 || other["a"].Canonical != "true" {
		t.Errorf("one rule's alerts reached another: %v", other)
	}
	if layer, line := file.Rules[0].Origin("cooldown"); layer.Name != "group.first" || line != 16 {
		t.Errorf("cooldown comes from %s, line %d", layer.Name, line)
	}
	if got := file.Brokers["split"].URLs[0]; got != "https://mq2:15671/rabbitmq" {
		t.Error(got)
	}
}

func TestExactRuleThenFirstMatch(t *testing.T) {
	file := mustParse(t, layered)
	var got []string
	for _, w := range file.Watched(split, slices.Values([]string{"S_a_1", "S_a_1x", "xS_a_1", "S_off_1", "S_a_1\n"})) {
		got = append(got, fmt.Sprint(w.ID.Name, "=", slices.IndexFunc(file.Rules, func(r *Rule) bool { return r.Line == w.Line })))
	}
	if want := []string{"S_a_1=0", "S_a_1\n=1", "S_a_1x=1", "S_exact_1=2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if file.RuleFor(Place{"raw", "obs"}.ID("S_a_1")) != nil {
		t.Error("a rule reached another broker")
	}
}

func TestProgramsAreFilledInAndListedOnce(t *testing.T) {
	file := mustParse(t, layered)
	for name, code := range map[string]string{"S_E.01-x_7": "E.01-x", "T_b": "b"} {
		var got []string
		w := file.Rules[0].Bind(name)
		for _, p := range file.Programs(w) {
			got = append(got, p.Server+": "+strings.TrimSuffix(p.String(), " && ./"+code+".sh restart "+code))
		}
		want := []string{"DPC14: cd exec", "root@DPC14: cd exec", "local: cd " + filepath.Join(file.Dir, "exec")}
		if !slices.Equal(got, want) || w.Upstream.Name != "O_"+code {
			t.Errorf("%s: %q, upstream %s", name, got, w.Upstream)
		}
	}
}

func TestUnsafeNamesRunNothing(t *testing.T) {
	file := mustParse(t, layered)
	for _, code := range []string{"", "x;touch y", "$(id)", "`id`", "../../bin/x", "a/b", "..", ".x", "-rf", "a b", "a\n", "a\x00", "${code}", "a'", "气象", "\xff", "*"} {
		w := file.RuleFor(split.ID("T_" + code)).Bind("T_" + code)
		if w.Unsafe == nil || len(file.Programs(w)) > 0 {
			t.Errorf("%q would run %v", code, file.Programs(w))
		}
	}
}

func randomPattern(random *rand.Rand, depth int) string {
	if depth == 0 {
		atoms := []string{"a", "b", "ab", ".", "[ab]", "[^a]", ".*", "(?i:A)"}
		return atoms[random.IntN(len(atoms))]
	}
	left, right := randomPattern(random, depth-1), randomPattern(random, random.IntN(depth))
	return []string{left + right, left + right, "(" + left + "|" + right + ")", "(" + left + ")*", "(" + left + ")?" + right}[random.IntN(5)]
}

func TestIndexAndCoveringAgreeWithBruteForce(t *testing.T) {
	names := []string{""}
	for i := 0; len(names[i]) < 5; i++ {
		names = append(names, names[i]+"a", names[i]+"b", names[i]+"A", names[i]+"c")
	}
	random, shadowed := rand.New(rand.NewPCG(1, 2)), 0
	for range 150 {
		var text string
		var plain []*regexp.Regexp
		for range 4 {
			source := "^"[random.IntN(2):] + randomPattern(random, random.IntN(3)) + "$"[random.IntN(2):]
			text, plain = text+"[[rule]]\nmatch = '"+source+"'\n", append(plain, regexp.MustCompile("^(?s:"+source+")$"))
		}
		file := mustParse(t, text)
		for _, name := range names {
			if got := slices.Index(file.Rules, file.RuleFor(file.Rules[0].ID(name))); got != slices.IndexFunc(plain, func(p *regexp.Regexp) bool { return p.MatchString(name) }) {
				t.Fatalf("%q has rule %d of\n%s", name, got, text)
			}
		}
		for i, r := range file.Rules {
			want := slices.IndexFunc(plain, func(wide *regexp.Regexp) bool {
				return !slices.ContainsFunc(names, func(name string) bool { return plain[i].MatchString(name) && !wide.MatchString(name) })
			})
			if got := slices.Index(file.Rules, file.Covering()(r)); got != want {
				t.Fatalf("rule %d is covered by %d, want %d, in\n%s", i, got, want, text)
			}
			shadowed += min(1, i-want)
		}
	}
	if shadowed < 50 {
		t.Errorf("only %d cases were shadowed", shadowed)
	}
}

func TestCoveringGivesUpOnWhatItCannotTell(t *testing.T) {
	for _, patterns := range [][2]string{{`.*a.{30}`, `.*aa.{29}`}, {`a\bb`, `ab`}} {
		file := mustParse(t, fmt.Sprintf("[[rule]]\nmatch = '%s'\n[[rule]]\nmatch = '%s'", patterns[0], patterns[1]))
		if file.Covering()(file.Rules[1]) != file.Rules[1] {
			t.Error(patterns)
		}
	}
}

func TestEveryFieldOfARealReplyIsKnown(t *testing.T) {
	var check func(field expr.Field, value any)
	check = func(field expr.Field, value any) {
		if !KnownField(field) {
			t.Error(field)
		}
		object, _ := value.(map[string]any)
		for key, inner := range object {
			check(append(slices.Clip(field), key), inner)
		}
	}
	paths, _ := filepath.Glob(filepath.Join(lab.Root(), "testdata/replies/queue*.json"))
	if len(paths) == 0 {
		t.Fatal("no replies")
	}
	for _, path := range paths {
		var reply any
		text, _ := os.ReadFile(path)
		lab.Must(t, json.Unmarshal(text, &reply))
		queues, _ := reply.([]any)
		for _, queue := range append(queues, reply) {
			check(nil, queue)
		}
	}
}

func TestMistakesAreToldFromNewFields(t *testing.T) {
	for typed, want := range map[string]string{
		"mesages": ".messages", "ack": ".message_stats.ack", "message_stats.ack_details.rat": ".message_stats.ack_details.rate",
		"next_seq_id": ".backing_queue_status.next_seq_id", "message_stats.akc": ".message_stats.ack",
		"Messages": ".messages", "messagesReady": ".messages_ready", "messages_unacked": ".messages_unacknowledged",
		"mesage_stat.ack": ".message_stats.ack", "consumer_utilization": ".consumer_utilisation", "tpye": ".type",
		"message_stats.messages_ready": ".messages_ready", "message_stats.acks": ".message_stats.ack",
		"message_stats.published": ".message_stats.publish",

		"messages_delayed": "", "messages_parked": "", "messages_ready_low": "", "messages_parked_details.rate": "", "zone": "",
		"role": "", "consumer_timeout": "", "message_stats.reject": "", "message_stats.drop_details.rate": "", "replicas.a": "",
	} {
		if meant, misspelt := Misspelt(strings.Split(typed, ".")); misspelt != (want != "") || meant != want {
			t.Errorf("%s: %q, %v", typed, meant, misspelt)
		}
	}
}
