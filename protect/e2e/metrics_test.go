//go:build unix

package e2e

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/cred"
	"protect/protect/journal"
	"protect/protect/rabbit"
	"protect/protect/reading"
	"protect/protect/rules"
	"protect/protect/testkit/lab"
	"protect/protect/testkit/standin"
)

const (
	metricsPlugin = "rabbitmq_prometheus"
	noCollector   = "management_agent.disable_metrics_collector = true"
)

// PROTECT_TEST_METRICS=1 makes every stage's rules use the metrics port. With "only", the broker's
// management statistics are off as well.
var (
	withMetrics = os.Getenv("PROTECT_TEST_METRICS") != ""
	onlyMetrics = os.Getenv("PROTECT_TEST_METRICS") == "only"
)

// metricsOptions applies PROTECT_TEST_METRICS to a stage that is not about a configuration of its own.
func metricsOptions(options lab.RabbitOptions) lab.RabbitOptions {
	if withMetrics && len(options.Conf) == 0 {
		options.Plugins = append(options.Plugins, metricsPlugin)
	}
	if onlyMetrics && len(options.Conf) == 0 {
		options.Conf = []string{noCollector}
	}
	return options
}

// needsAddresses skips a case in which protect must know where a consumer is.
func (tr *trial) needsAddresses() {
	if onlyMetrics {
		tr.Skip("the metrics port shows no addresses")
	}
}

// asNamed is the servers that are restarted for one of them.
func asNamed(servers string) string {
	if onlyMetrics && servers != "" {
		return "AB"
	}
	return servers
}

func openBroker(t testing.TB, url string, metrics ...string) *rabbit.Client {
	login := cred.Login{User: "guest", Password: cred.Source{Inline: cred.NewSecret("guest")}}
	client, err := rabbit.Open(&rules.Broker{URLs: []string{url}, Metrics: metrics, Login: login, Timeout: time.Minute})
	lab.Must(t, err)
	return client
}

// fromPort stands in for a queue's statistics on a broker that has them only on its metrics port.
func (a *actor) fromPort() map[string]any {
	client := openBroker(a.t, a.rabbit.URL, a.rabbit.Metrics)
	defer client.Close()
	want := reading.Want{Names: []string{a.name}, Need: func(string) (reading.Need, bool) { return reading.Need{}, true }}
	return client.Read(a.t.Context(), a.vhost, want).Queues[a.name].JSON
}

// expectAgreement waits until the ports and the management API show the same of all queues, which must be at rest.
func expectAgreement(t *testing.T, queues int, nodes ...*lab.Rabbit) {
	t.Helper()
	need := reading.Need{Arrivals: true}
	want := reading.Want{Others: true, Any: need, Need: func(string) (reading.Need, bool) { return need, true }}
	plain, withPort := openBroker(t, nodes[0].URL), openBroker(t, nodes[0].URL, metricsOf(nodes)...)
	ignored := cmp.Options{
		cmpopts.IgnoreFields(reading.Queue{}, "JSON", "Traits", "Stream", "Consumers", "ConsumersRead"),
		cmpopts.IgnoreFields(reading.Counters{}, "Series"), cmpopts.EquateErrors(),
	}
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Second) {
		got := withPort.Read(t.Context(), "/", want)
		difference := cmp.Diff(plain.Read(t.Context(), "/", want), got, ignored)
		settled := 0
		for _, q := range got.Queues {
			if q.Counters != nil && q.Counters.Published > 0 && (q.Counters.Series != "") == atLeast(nodes[0].Version, "4.0") {
				settled++
			}
		}
		if difference == "" && settled == queues {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%d of %d queues have the right counters; -management +port:\n%s", settled, queues, difference)
		}
	}
}

func metricsOf(nodes []*lab.Rabbit) (urls []string) {
	for _, node := range nodes {
		urls = append(urls, node.Metrics)
	}
	return urls
}

func clusterSite(t *testing.T, nodes []*lab.Rabbit, metrics []string) *site {
	urls, _ := json.Marshal([]string{nodes[0].URL, nodes[1].URL, nodes[2].URL})
	ports, _ := json.Marshal(metrics)
	return newSite(t, `[broker.main]
		url = %s
		metrics = %s
		[[rule]]
		match = 'live\.(?<n>.*)'
		servers = ['local']
		command = 'true ${n}'
		for = %q
		silent_after = '40s'`, urls, ports, trialFor)
}

// TestMetricsOfACluster has each queue's clients on other nodes than the queue, since a node counts
// what its own channels do.
func TestMetricsOfACluster(t *testing.T) {
	t.Parallel()
	nodes := lab.StartClusterWith(t, 3, lab.RabbitOptions{Plugins: []string{metricsPlugin}})
	from := func(node int, name string) *actor { return newActor(t, nodes[node], "/", name) }
	quorum := amqp.Table{"x-queue-type": "quorum"}

	declare(t, nodes[0], "/", `App\Jobs "气象"`).publish(3)
	declare(t, nodes[2], "/", "stream", amqp.Table{"x-queue-type": "stream"}).publish(3)
	for name, args := range map[string]amqp.Table{"classic": nil, "quorum": quorum} {
		declare(t, nodes[0], "/", name, args).publish(30)
		getter := from(1, name).publish(10)
		getter.get(true)
		lab.Must(t, getter.get(false).Ack(false))
		lab.Must(t, getter.get(false).Ack(false))
		lab.Must(t, getter.get(false).Reject(true))
		from(2, name).hang(serverA).await("messages_unacknowledged", 20)
	}
	expectAgreement(t, 4, nodes...)
	found, err := openBroker(t, nodes[0].URL).FindMetrics(t.Context())
	if err != nil || !slices.Equal(found, metricsOf(nodes)) {
		t.Errorf("found %v (%v), want %v", found, err, metricsOf(nodes))
	}

	declare(t, nodes[0], "/", "live.on-first")
	from(1, "live.on-first").work(serverA, 0).keepPublishing()
	declare(t, nodes[1], "/", "live.working").publish(100)
	declare(t, nodes[0], "/", "live.quorum", quorum).publish(100) // its leader will be lost
	for _, name := range []string{"live.working", "live.quorum"} {
		from(2, name).work(serverA, tick).keepPublishing()
	}
	whole, partial := clusterSite(t, nodes, metricsOf(nodes)), clusterSite(t, nodes, metricsOf(nodes[:2]))
	tr := &trial{T: t, sites: []*site{whole, partial}}
	tr.passFor(trialFor + 2*passEvery)
	if strings.Contains(whole.read("rules.log"), `"name":"metrics"`) {
		t.Errorf("a fault while all nodes run:\n%s", whole.read("rules.log"))
	}

	nodes[0].Kill()
	lab.Eventually(t, patience, "the others to notice", func() bool {
		return strings.Contains(string(nodes[1].API("GET", "queues?columns=state", "")), "down")
	})
	declare(t, nodes[1], "/", "live.hung").publish(50).hang(serverA)
	tr.passUntilLogged(journal.Restart)
	tr.passFor(trialFor)
	for _, s := range tr.sites {
		s.expect(3, "UNKNOWN live.on-first", "check", "live.on-first")
		for _, name := range []string{"live.on-first", "live.working", "live.quorum"} {
			s.expectLog(name, "")
		}
	}
	for s, fault := range map[*site]string{whole: nodes[0].Node + " is not running", partial: "is of the node " + nodes[2].Node} {
		if !strings.Contains(s.read("rules.log"), fault) {
			t.Errorf("the log does not say %q", fault)
		}
	}
}

// get takes a message with basic.get, and waits for one if need be.
func (a *actor) get(autoAck bool) (message amqp.Delivery) {
	lab.Eventually(a.t, patience, "a message in "+a.name, func() (found bool) {
		var err error
		message, found, err = a.out.Get(a.name, autoAck)
		lab.Must(a.t, err)
		return found
	})
	return message
}

// TestMetricsWithoutTheCollector has a broker on which protect would see only depths without the port.
func TestMetricsWithoutTheCollector(t *testing.T) {
	t.Parallel()
	options := lab.RabbitOptions{Plugins: []string{metricsPlugin}, Conf: []string{noCollector}}
	st := stage{lab.StartClusterWith(t, 1, options)[0], lab.StartSSHD(t, serverA, serverB)}
	st.sideBySide(t, map[string]func(*trial){
		"slower than its publisher": rejectsSlowerThanItsPublisher,
		"hung":                      hungBelowItsPrefetch,
		"requeue loop":              requeueLoop,
		"one of two hung": func(tr *trial) {
			q := tr.queue("q").publish(3000).work(serverA, tick).hang(serverB)
			q.await("messages_unacknowledged", 40)
			tr.watch(q)
			tr.expectRestart("AB", journal.StuckConsumer)
		},
		"no consumer": func(tr *trial) { uncountedWithoutConsumer(tr, true) },
		"flowing": func(tr *trial) {
			q := tr.queue("q").work(serverA, 0)
			q.keepPublishing()
			tr.watch(q, "silent_after = '30s'")
			tr.expectLeftAlone()
		},
		"silent": func(tr *trial) {
			tr.watch(tr.queue("q").work(serverA, 0).publish(3), "silent_after = '20s'")
			tr.passUntilLogged(journal.Silent)
		},
	})
	st.rabbit.Ctl("set_vm_memory_high_watermark", "0.0000001")
	st.awaitMemoryAlarm(t)
}

func (st stage) awaitMemoryAlarm(t *testing.T) {
	lab.Eventually(t, patience, "the alarm", func() bool {
		alarm, _ := openBroker(t, st.rabbit.URL).Alarms(t.Context())
		return alarm == "memory alarm on "+st.rabbit.Node
	})
}

// TestMetricsPortFailsWhileAConsumerIsSuspected has a reading of another series in the middle of a stall.
func TestMetricsPortFailsWhileAConsumerIsSuspected(t *testing.T) {
	t.Parallel()
	broker := standin.StartBroker()
	defer broker.Close()
	broker.Set("q", standin.Queue{Messages: 90, Published: 90, Consumers: []standin.Consumer{{Held: 5}, {Held: 5}}})
	s := newSite(t, "[broker.main]\nurl = %q\nmetrics = %q\n[[rule]]\nqueue = 'q'\nfor = '1h'\nsilent_after = '1h'",
		broker.URL, broker.Metrics.URL)
	for pass := range 3 {
		if pass == 1 {
			broker.Metrics.Close()
		}
		broker.Update("q", func(q *standin.Queue) {
			q.Acks += 10
			q.Consumers[0].Acks += 10
		})
		s.expect(0, "1 backlog", "run", "--dry-run")
		s.expect(0, "", "run")
		time.Sleep(1100 * time.Millisecond)
	}
	s.expectLog("q", "")
}
