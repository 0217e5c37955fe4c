//go:build zabbix && unix

package notify

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/journal"
	"protect/protect/testkit/lab"
	"protect/protect/testkit/standin"
)

func TestRealZabbix(t *testing.T) {
	z := startZabbix(t)
	for _, part := range []struct {
		name string
		test func(*testing.T, *zabbixLab)
	}{{"outage", outage}, {"agent", userParameter}, {"names", everyNameAndTrigger}, {"senders", allowedHosts}, {"5000", manyQueues}} {
		t.Run(part.name, func(t *testing.T) {
			own := *z
			own.t = t
			part.test(t, &own)
		})
	}
}

// outage runs the binary against a real broker.
func outage(t *testing.T, z *zabbixLab) {
	rabbit := lab.StartRabbit(t, "collect_statistics_interval = 500")
	channel := rabbit.Channel("127.0.0.1", "/")
	publish := func(queue string, count int) {
		_, err := channel.QueueDeclare(queue, true, false, false, false, nil)
		for range count {
			err = errors.Join(err, channel.Publish("", queue, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent}))
		}
		lab.Must(t, err)
	}
	publish("地面", 0)
	publish("quiet", 1)
	site := newSite(t, `[broker.main]
		url = %q
		[notify.zabbix]
		zabbix = %q
		host = "watchdog"
		[defaults]
		for = "2s"
		[[rule]]
		queue = "地面"
		[[rule]]
		queue = "quiet"
		when = "false"
		silent_after = "15s"`, rabbit.URL, z.trapper)
	if code, out := site.protect("run"); code != 1 || !strings.Contains(out, `refused the values for host "watchdog"`) {
		t.Fatalf("a wrong host name gave exit code %d: %s", code, out)
	}
	host := z.addHost("watchdog", "30s")
	run := func() { site.protect("run") }
	healthy := func() { publish("quiet", 1); site.must(0, "run") }
	lab.Eventually(t, time.Minute, "the first pass to be accepted", func() bool { code, _ := site.protect("run"); return code == 0 })
	z.await(host, healthy)

	publish("地面", 50)
	z.await(host, run, "地面 is stalled", "quiet is silent")
	if reasons := z.get("item", "lastvalue", object{"hostids": host, "search": object{"key_": "protect.reason"}}); !strings.Contains(fmt.Sprint(reasons), "50 messages") {
		t.Errorf("the reasons are %q", reasons)
	}

	rabbit.Kill()
	z.await(host, run, "地面 is stalled", "quiet is silent", "Broker main cannot be read")
	rabbit.Start()
	channel = rabbit.Channel("127.0.0.1", "/")
	_, err := channel.Consume("地面", "", true, false, false, false, nil)
	lab.Must(t, err)
	z.await(host, func() { publish("quiet", 1); run() })

	good := read(t, site.dir, "rules.toml")
	lab.Write(t, site.dir+"/rules.toml", good+"\n[[rule", 0o644)
	z.await(host, func() { publish("quiet", 1); run() }, "protect cannot do its job")
	lab.Write(t, site.dir+"/rules.toml", good, 0o644)
	z.await(host, healthy)

	z.await(host, func() {}, "protect has stopped running")
	z.await(host, healthy)
}

// userParameter gives the example's line to a real agent.
func userParameter(t *testing.T, _ *zabbixLab) {
	broker := standin.StartBroker()
	defer broker.Close()
	broker.Set("AGME_PQC_E.0001 地面", standin.Queue{Messages: 42, Published: 77})
	site, port := newSite(t, "broker.main.url = %q", broker.URL), fmt.Sprint(lab.Port(t))
	line := strings.NewReplacer("/usr/bin/protect", site.binary, "/etc/protect", site.dir).Replace(read(t, lab.Root(), "examples/zabbix/userparameter.conf"))
	conf := lab.Write(t, site.dir+"/agent.conf", line+"Server=127.0.0.1\nListenIP=127.0.0.1\nHostname=lab\nAllowRoot=1\nTimeout=30\nLogType=console\nPidFile="+site.dir+"/pid\nListenPort="+port+"\n", 0o644)
	lab.Daemon(t, site.dir+"/agent.log", nil, lab.Need(t, "zabbix_agentd", "zabbix-agent"), "-f", "-c", conf)
	lab.Eventually(t, time.Minute, "the agent", func() bool { return lab.Listening("127.0.0.1:" + port) })
	for filter, want := range map[string]string{".messages": "42\n", ".message_stats.publish": "77\n", ".state": "running\n"} {
		out, err := exec.Command("zabbix_get", "-s", "127.0.0.1", "-p", port, "-k", "protect.query[AGME_PQC_E.0001 地面,"+filter+"]").CombinedOutput()
		if string(out) != want {
			t.Errorf("%s gave %q, %v", filter, out, err)
		}
	}
}

func everyNameAndTrigger(t *testing.T, z *zabbixLab) {
	file, status, o := load(t, "[notify.n]\nzabbix = %q\nhost = 'names'", z.trapper), &Status{Time: time.Now()}, new(Outbox)
	var want []string
	for _, name := range awkwardNames {
		status.Queues = append(status.Queues, Queue{Broker: "main", Vhost: name, Name: name, Verdict: journal.Stalled, Reason: name, Open: []journal.Kind{journal.Stalled}})
		want = append(want, strings.TrimSpace(label(name, 200)+" is stalled"))
	}
	status.Queues = append(status.Queues, Queue{Broker: "main", Vhost: "/", Name: "q", Verdict: journal.OK})
	q := &status.Queues[len(awkwardNames)]
	if err := Deliver(t.Context(), file, o, status); !strings.Contains(fmt.Sprint(err), `refused the values for host "names"`) {
		t.Fatalf("a host that does not exist gave %v", err)
	}
	host := z.addHost("names", "1h")
	lab.Eventually(t, time.Minute, "the first pass to be accepted", func() bool { return Deliver(t.Context(), file, o, status) == nil })
	send := func() {
		status.Time = time.Now()
		lab.Must(t, Deliver(t.Context(), file, o, status))
	}
	z.await(host, send, want...)

	q.Open, status.General = alertKindsOfAQueue, []journal.Event{{Event: journal.Held, Reason: "3 wait"}}
	z.await(host, send, append(slices.Clone(want), "Restarts do not help q", "q is stalled", "q is missing", "Nothing is forwarded to q", "q is silent",
		"An alert of its rule holds for q", "The state of q is unknown", "q is lagging", "protect is holding back restarts")...)
	q.Open, status.General = nil, nil
	z.await(host, send, want...)

	// A pass that failed raises its own problem, and leaves those of the queues open.
	failed := &Status{Time: time.Now(), Failed: true, General: []journal.Event{{Event: journal.Unprotected, Reason: "no space"}}}
	z.await(host, func() { lab.Must(t, Deliver(t.Context(), file, o, failed)) }, append(slices.Clone(want), "protect cannot do its job")...)
	z.await(host, send, want...)

	// A trigger that was not there for the first value fires on a later one.
	trigger := z.get("trigger", "triggerid", object{"hostids": host, "filter": object{"description": "q is lagging"}})[0]
	z.call("trigger.update", object{"triggerid": trigger, "status": 1}, new(object))
	time.Sleep(5 * time.Second) // for the server to reload its configuration
	q.Open = []journal.Kind{journal.Lagging, journal.Missing}
	z.await(host, send, append(slices.Clone(want), "q is missing")...)
	z.call("trigger.update", object{"triggerid": trigger, "status": 0}, new(object))
	z.await(host, send, append(slices.Clone(want), "q is missing", "q is lagging")...)
	q.Open = nil
	z.await(host, send, want...)

	// An incident that Zabbix missed is raised and cleared in one pass.
	o = queued(t, file, began(journal.Silent, "q", 0), ended(journal.Silent, "q", 1))
	send()
	lab.Eventually(t, time.Minute, "the missed incident", func() bool {
		return len(z.get("event", "name", object{"hostids": host, "value": 1, "filter": object{"name": "q is silent"}})) == 2
	})
	z.await(host, send, want...)
}

// allowedHosts shows that every kind of item heeds the template's macro.
func allowedHosts(t *testing.T, z *zabbixLab) {
	host := z.addHost("senders", "1h")
	values := []item{
		{"senders", "protect.heartbeat", "1"},
		{"senders", "protect.brokers", `[{"{#ID}":"main","{#BROKER}":"main"}]`},
		{"senders", "protect.broker[main]", "ok"},
	}
	awaitRefusals := func(want int) {
		lab.Eventually(t, 2*time.Minute, fmt.Sprint(want, " refusals"), func() bool {
			refused, err := trap(t.Context(), z.trapper, values)
			return err == nil && refused == want
		})
	}
	awaitRefusals(0)
	z.call("usermacro.create", object{"hostid": host, "macro": "{$PROTECT.ALLOWED_HOSTS}", "value": "127.0.0.2"}, new(object))
	awaitRefusals(len(values))
}

var alertKindsOfAQueue = []journal.Kind{
	journal.NotHelping, journal.Stalled, journal.Missing, journal.Unforwarded, journal.Silent, journal.Alert, journal.Unknown, journal.Lagging,
}

func manyQueues(t *testing.T, z *zabbixLab) {
	host, before := z.addHost("many", "1h"), z.cacheUsed()
	file, status := load(t, "[notify.n]\nzabbix = %q\nhost = 'many'", z.trapper), &Status{Time: time.Now()}
	for i := range 5000 {
		status.Queues = append(status.Queues, Queue{Broker: "main", Vhost: "/", Name: fmt.Sprintf("AGME_PQC_E.0001.%04d.R001_001", i), Verdict: journal.OK, Messages: new(int64(i))})
	}
	status.Queues[4999].Open = []journal.Kind{journal.Stalled}
	lab.Eventually(t, time.Minute, "the host", func() bool { return Deliver(t.Context(), file, new(Outbox), status) == nil })
	z.await(host, func() {
		time.Sleep(5 * time.Second)
		status.Time = time.Now()
		lab.Must(t, Deliver(t.Context(), file, new(Outbox), status))
		t.Logf("a pass took %v", time.Since(status.Time))
	}, status.Queues[4999].Name+" is stalled")
	t.Logf("5,000 queues take %d MB of CacheSize", (z.cacheUsed()-before)>>20)
}
