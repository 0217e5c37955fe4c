package starter

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"protect/protect/cred"
	"protect/protect/rabbit"
	"protect/protect/reading"
	"protect/protect/rules"
	"protect/protect/tools/lint"
)

// Pieces of a queue's JSON.
const (
	consumed   = `"consumers": 1`
	autoDelete = `"auto_delete": true`
	isStream   = `"type": "stream"`
	toDLX      = `"arguments": {"x-dead-letter-exchange": "dlx"}`
	anID       = "3f922cb9-c0ac-48e2-bd9f-741db5403e8c"
)

func from(peer string) string {
	return fmt.Sprintf(`"consumers": 1, "consumer_details": [{"channel_details": {"name": "c", "peer_host": %q}}]`, peer)
}

// vhost makes durable, empty queues with those changes to their JSON.
func vhost(tb testing.TB, name string, queues map[string]string, bindings ...rabbit.Binding) *Vhost {
	v := &Vhost{Name: name, Vhost: reading.Vhost{Queues: map[string]reading.Queue{}}, Bindings: bindings}
	for name, changes := range queues {
		object := reading.Object{"durable": true, "messages": 0.0, "consumers": 0.0}
		if err := json.Unmarshal([]byte("{"+changes+"}"), &object); err != nil {
			tb.Fatal(err)
		}
		v.Queues[name] = reading.FromJSON(object, true)
	}
	return v
}

func bound(exchange, key, queue string) rabbit.Binding {
	return rabbit.Binding{Source: exchange, Key: key, Destination: queue, Kind: "queue"}
}

func siteOf(vhosts ...*Vhost) *Site {
	login := cred.Login{User: "monitor", Password: cred.Source{Inline: cred.NewSecret("Zq7731")}}
	return &Site{Broker: &rules.Broker{URLs: []string{"http://mq1:15672"}, Login: login}, Vhosts: vhosts}
}

// written also checks what holds for every site.
func written(t *testing.T, site *Site) (string, *rules.File) {
	t.Helper()
	text := Rules(site)
	file, err := rules.Parse("rules.toml", t.TempDir(), text)
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	if problems := lint.Check(file); len(problems) > 0 {
		t.Fatalf("%v in\n%s", problems, text)
	}
	if strings.Contains(text, "Zq7731") || strings.ContainsAny(text, "\x1b\r\x00\u202e") {
		t.Fatalf("a password or a control character in\n%s", text)
	}
	for _, r := range file.Rules {
		if r.Restart || len(r.Servers) > 0 || !r.Enabled {
			t.Fatalf("line %d restarts, or does not watch, in\n%s", r.Line, text)
		}
	}
	return text, file
}

func ruleFor(file *rules.File, vhost, name string) *rules.Rule {
	return file.RuleFor(rules.Place{Broker: "main", Vhost: vhost}.ID(name))
}

func groupOf(file *rules.File, name string) string {
	return strings.Join(ruleFor(file, "/", name).Use, "")
}

func TestRoles(t *testing.T) {
	const delayed = `"arguments": {"x-message-ttl": 5000, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "jobs"}`
	cases := []struct{ name, json, group string }{
		{"orders", toDLX, ""},
		{"morgue", "", "dead_letters"},
		{"reprocessed", consumed, ""},
		{"once.consumed", `"message_stats": {"ack": 1, "deliver_get": 1}`, ""},
		{"looked.at", `"message_stats": {"get": 1, "deliver_get": 1}`, "dead_letters"},
		{"also.published", `"message_stats": {"publish": 1}`, ""},
		{"mail", `"effective_policy_definition": {"dead-letter-exchange": "events", "dead-letter-routing-key": "lost"}`, ""},
		{"lost", "", "dead_letters"},
		{"found", "", ""},
		{"direct", `"arguments": {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "bin"}`, ""},
		{"bin", "", "dead_letters"},
		{"later", delayed, "delay"},
		{"jobs", "", ""},
		{"urgent", consumed + `, "arguments": {"x-message-ttl": 5000, "x-dead-letter-exchange": "none"}`, ""},
		{"pay.retry", `"arguments": {"x-dead-letter-exchange": "none"}`, "delay"},
		{"ship.retry", consumed, ""},
		{"pay.DLQ", "", "dead_letters"},
		{"Pay_error", "", "dead_letters"},
		{"error.reports", "", ""},
		{"deadlines", "", ""},
		{"parking.events", "", ""},
		{"logs.errors", `"consumers": null`, ""},
		{"log", isStream, "streams"},
		{"amq.gen-JzTY20BRgKO-HjmUJj0wLg", `"exclusive": true`, "temporary"},
		{"celery", consumed, ""},
		{"celery@w1.celery.pidbox", autoDelete, "temporary"},
		{"celeryev." + anID, autoDelete, "temporary"},
		{"mqtt-subscription-s7qos1", "", "temporary"},
		{"rpc." + anID, `"arguments": {"x-expires": 9}`, "temporary"},
		{"stock", `"effective_policy_definition": {"expires": 9}`, ""},
		{"transient", `"durable": false`, ""},
	}
	queues := map[string]string{}
	for _, c := range cases {
		queues[c.name] = c.json
	}
	bindings := []rabbit.Binding{bound("events", "lost", "lost"), bound("events", "found", "found")}
	for _, name := range []string{"morgue", "reprocessed", "once.consumed", "looked.at", "also.published"} {
		bindings = append(bindings, bound("dlx", "", name))
	}
	text, file := written(t, siteOf(vhost(t, "/", queues, bindings...)))
	tomorrow := map[string]string{
		"new.DLQ": "dead_letters", "amq.gen-x": "temporary", "celery@w2.celery.pidbox": "temporary",
		"rpc.00000000-c0ac-48e2-bd9f-741db5403e8c": "temporary", "rpc.server": "", "anything": "",
	}
	for _, c := range cases {
		tomorrow[c.name] = c.group
	}
	for name, want := range tomorrow {
		if got := groupOf(file, name); got != want {
			t.Errorf("%s is in the group %q, not %q", name, got, want)
		}
		if silence := ruleFor(file, "/", name).AutoSilence; silence != (want == "" || want == "streams") {
			t.Errorf("%s: silence is watched: %v", name, silence)
		}
	}
	if t.Failed() {
		t.Log(text)
	}
}

func TestFamilies(t *testing.T) {
	for _, c := range []struct {
		queues map[string]string
		want   []string
	}{
		{nil, nil},
		{map[string]string{"alone": "", "celery": from("10.0.0.1")}, []string{"celery"}},
		{map[string]string{"order.a": "", "order.b": "", "orders": "", "orders_eu": "", "w1": "", "w22": ""},
			[]string{`orders(_.*)?`, `order\..*`, `w\d.*`}},
		{map[string]string{
			"53505.obs": "", "53506.obs": "", anID: "", strings.ToUpper(anID): "",
			"订单创建": "", "订单取消": "", "UserAdded": "", "UserLeft": "",
		}, []string{`User.*`, uuidPattern, `\d+\..*`, `订单.*`}},
		{map[string]string{"prod.pay.a": "", "prod.pay.b": "", "prod.mail.a": "", "prod.mail.b": "", "prod.x": ""},
			[]string{`prod\.mail\..*`, `prod\.pay\..*`, `prod\..*`}},
		{map[string]string{
			"SURF_PQC_A.0001.0041.R001_001": from("10.0.0.1"), "SURF_PQC_A.0001.0042.R001_001": from("10.0.0.1"),
			"SURF_ORI_A.0001.0041.R001_001": from("10.0.0.2"), "SURF_ORI_A.0001.0042.R001_001": "",
			"AGME_PQC_E.0001.0007.R001_001": from("10.0.0.3"), "AGME_PQC_E.0001.0008.R001_001": "",
			"AGME_ORI_E.0001.0007.R001_001": from("10.0.0.3"), "AGME_ORI_E.0001.0008.R001_001": "",
		}, []string{`AGME_.*`, `SURF_ORI_.*`, `SURF_PQC_.*`}},
	} {
		_, file := written(t, siteOf(vhost(t, "/", c.queues)))
		var got []string
		for _, r := range file.Rules {
			got = append(got, r.Match)
		}
		if diff := cmp.Diff(append(c.want, ".*"), got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestTheSuggestionWorksOnceUncommented(t *testing.T) {
	queues := map[string]string{"a.1": from("10.0.0.2"), "a.2": from("::ffff:10.0.0.1"), "a.3": from("127.0.0.1"), "a.4": from("x\"]\n")}
	text, _ := written(t, siteOf(vhost(t, "/", queues)))
	text = strings.NewReplacer("\n# servers", "\nservers", "\n# command", "\ncommand").Replace(text)
	file, err := rules.Parse("rules.toml", ".", text)
	if err != nil {
		t.Fatal(err)
	}
	if r := ruleFor(file, "/", "a.5"); !slices.Equal(r.Servers, []string{"10.0.0.1", "10.0.0.2", "mq1"}) || r.Restart || r.Command == "" {
		t.Errorf("%v in\n%s", r.Servers, text)
	}
}

func TestVhostsAndTheBroker(t *testing.T) {
	const odd = "a \"b\"\\\x1b\U000e0001"
	closed := &Vhost{Name: "closed\nqueue = 1", Vhost: reading.Vhost{Err: rabbit.ErrDenied}}
	site := siteOf(vhost(t, "/", nil), vhost(t, odd, map[string]string{"x.1": "", "x.2": ""}), vhost(t, "spaced ", nil), closed)
	site.Metrics = []string{"http://mq1:15692", "http://mq2:15692"}
	text, file := written(t, site)
	if len(file.Places()) != 2 || ruleFor(file, odd, "x.3").Match != `x\..*` || strings.Count(text, "is not watched") != 2 {
		t.Error(text)
	}
	if broker := file.Brokers["main"]; !slices.Equal(broker.Metrics, site.Metrics) || broker.Login.User != "monitor" {
		t.Error(text)
	}

	site = siteOf(vhost(t, "only", nil))
	site.Vhosts[0].NoCounters = true
	site.MetricsErr = errors.New("no\nanswer")
	text, file = written(t, site)
	if file.Brokers["main"].Vhost != "only" || ruleFor(file, "only", "q").WatchesSilence() || !strings.Contains(text, "no; answer") {
		t.Error(text)
	}
}

func largeVhost(tb testing.TB, n int) *Vhost {
	queues := map[string]string{}
	var bindings []rabbit.Binding
	for i := 0; len(queues) < n; i++ {
		for _, kind := range []string{"SURF_PQC", "SURF_ORI", "UPAR_PQC", "RADA_PQC"} {
			queues[fmt.Sprintf("%s_A.%04d.R001_001", kind, i)] = from(fmt.Sprint("10.0.0.", i%40))
		}
		tenant := "tenant." + string([]byte{byte('a' + i%26), byte('a' + i/26%26), byte('a' + i/676%26)})
		queues[tenant+".jobs"] = toDLX
		queues[tenant+".morgue"] = ""
		bindings = append(bindings, bound("dlx", tenant, tenant+".morgue"))
		queues[fmt.Sprintf("%08x%s", i, anID[8:])] = autoDelete
		queues[tenant[len("tenant."):]+"svc"] = from("10.0.1.1")
	}
	queues["tenant.aaa.morgue"] = consumed
	return vhost(tb, "/", queues, bindings...)
}

func TestShortAt5000Queues(t *testing.T) {
	text, file := written(t, siteOf(largeVhost(t, 5000)))
	if lines := strings.Count(text, "\n"); lines > 130 || len(text) > 8000 {
		t.Errorf("%d lines:\n%s", lines, text)
	}
	if groupOf(file, "tenant.aaa.morgue") != "" || groupOf(file, "tenant.new.morgue") != "dead_letters" || groupOf(file, "tenant.new.jobs") != "" {
		t.Error(text)
	}
}

func BenchmarkRules(b *testing.B) {
	for _, n := range []int{5000, 50000} {
		site := siteOf(largeVhost(b, n))
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				Rules(site)
			}
		})
	}
}

// Whatever the names are, a queue with a consumer is never taken for one that needs no watching,
// and one for dead letters always is.
func TestAnyNames(t *testing.T) {
	pieces := []string{
		"a", "B", "orders", "Orders", "dlq", "retry", "error", "1", "042", anID, "0123456789abcdef", ".", ".", "-", "_", " ", "\u3000",
		"订单", "死", "é", "e\u0301", "'", "'''", `"`, `\`, `\Q`, "|", "(", "[", "*", "${x}", "#", "\n", "\x1b[2J", "\u202e", "\ufffd", "\x00",
	}
	kinds := []string{"", "", from("10.0.0.1"), from("10.0.0.2"), autoDelete, isStream, toDLX}
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		queues := map[string]string{}
		for range random.IntN(80) {
			name := ""
			for range 1 + random.IntN(4) {
				name += pieces[random.IntN(1+random.IntN(len(pieces)))]
			}
			queues[name] = kinds[random.IntN(len(kinds))]
		}
		v := vhost(t, "/", queues)
		text, file := written(t, siteOf(v))
		for _, q := range queuesOf(v) {
			got := groupOf(file, q.name)
			leftToWork := got == "" && q.role != deadLetter
			if got != treatments[q.role].group && !leftToWork {
				t.Fatalf("%q is in the group %q in\n%s", q.name, got, text)
			}
		}
	}
}
