//go:build unix

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"protect/protect/testkit/lab"
	"protect/protect/testkit/standin"
	"protect/protect/text"
)

func benchQueue(i int) string { return fmt.Sprintf("SURF_PQC_A.%04d.%04d.R001_001", i%500, i/500) }

// benchRules never reach a stall, so that every run does the same work.
func benchRules(url, metrics, defaults string) string {
	if metrics != "" {
		metrics = fmt.Sprintf("metrics = %q", metrics)
	}
	return fmt.Sprintf("[broker.main]\nurl = %q\ntimeout = '25s'\n%s\n[defaults]\nfor = '1d'\n%s\n", url, metrics, defaults)
}

func namedRules(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "[[rule]]\nqueue = %q\nservers = ['127.0.0.2', '127.0.0.3']\npath = '/space/cmadaas/dpc/CMADAAS_DPC_DECODE/exec'\nscript = '%d.sh'\n", benchQueue(i), i)
	}
	return text.String()
}

func matchRules() string {
	var text strings.Builder
	for i := range 500 {
		fmt.Fprintf(&text, "[[rule]]\nmatch = 'SURF_PQC_A\\.%04d\\.(?<code>.+)_\\d+'\nservers = ['127.0.0.2']\npath = '/exec'\nscript = '${code}.sh'\n", i)
	}
	return text.String()
}

// runner is a command to time.
type runner struct {
	name  string
	args  []string
	state string // the file, if it has one
	once  bool   // too slow to repeat

	peak              string
	wall, own, broker []time.Duration // the last two are processor time
}

func shell(name, script string) *runner {
	return &runner{name: name, args: []string{"sh", "-c", script}}
}

func protectRunner(b *testing.B, name, binary, rules string, args ...string) *runner {
	s := newSite(b, "%s", rules)
	return &runner{name: name, args: append([]string{binary, "--rules", s.path("rules.toml")}, args...), state: s.path("rules.state.json")}
}

// warmUp also leaves a state, and measures the memory.
func (r *runner) warmUp(b *testing.B) {
	file := b.TempDir() + "/peak"
	r.execute(b)
	r.execute(b, lab.Need(b, "/usr/bin/time", "time"), "-f", "%M", "-o", file)
	written, _ := os.ReadFile(file)
	kB, _ := strconv.Atoi(strings.TrimSpace(string(written)))
	r.peak = fmt.Sprintf("%d MB", kB/1000)
}

func (r *runner) execute(b *testing.B, wrapper ...string) *os.ProcessState {
	args := slices.Concat(wrapper, r.args)
	cmd := exec.Command(args[0], args[1:]...)
	if out, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%s: %v\n%.1000s", r.name, err, out)
	}
	return cmd.ProcessState
}

func (r *runner) measure(b *testing.B, brokerTime func() time.Duration) {
	before := brokerTime()
	start := time.Now()
	process := r.execute(b)
	took := time.Since(start)
	r.wall = append(r.wall, took)
	r.own = append(r.own, process.UserTime()+process.SystemTime())
	r.broker = append(r.broker, brokerTime()-before)
	time.Sleep(min(took/4, time.Second)) // the broker tidies up after a large reply
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// race runs the commands in turn, and prints each median beside its ratio to the first's.
func race(b *testing.B, rounds int, brokerTime func() time.Duration, runners ...*runner) {
	for _, r := range runners {
		if !r.once {
			r.warmUp(b)
		}
	}
	for round := range rounds {
		for _, r := range runners {
			if !r.once || round == 0 {
				r.measure(b, brokerTime)
			}
		}
	}
	ms := func(times []time.Duration) string { return fmt.Sprintf("%.1f ms", median(times).Seconds()*1000) }
	rows := [][]string{{" ", "", "time", "ratio", "own CPU", "broker's CPU", "memory", "state"}}
	for _, r := range runners {
		ratio := fmt.Sprintf("%.2f×", float64(median(r.wall))/float64(median(runners[0].wall)))
		row := []string{" ", r.name, ms(r.wall), ratio, ms(r.own), ms(r.broker), r.peak}
		if info, err := os.Stat(r.state); err == nil {
			row = append(row, fmt.Sprintf("%d kB", info.Size()/1000))
		}
		rows = append(rows, row)
	}
	fmt.Printf("%s\n%s\n", b.Name(), strings.Join(text.Table(rows), "\n"))
}

// benchQueues is 5,000, or PROTECT_BENCH_QUEUES.
var benchQueues = func() int {
	queues, _ := strconv.Atoi(os.Getenv("PROTECT_BENCH_QUEUES"))
	return cmp.Or(queues, 5000)
}()

// track is a real broker that is full of queues.
type track struct {
	*lab.Rabbit
	binary string
	filler *actor
}

func newTrack(b *testing.B) track {
	lab.Need(b, "jq", "jq")
	// The broker answers from a cache for some seconds after a listing, which cron never gets.
	options := lab.RabbitOptions{Plugins: []string{"rabbitmq_prometheus"}, Conf: []string{"management.db_cache_multiplier = 0"}}
	t := track{Rabbit: lab.StartClusterWith(b, 1, options)[0], binary: lab.Build(b)}
	t.filler = declare(b, t.Rabbit, "/", benchQueue(0))
	for i := range benchQueues { // each is used once, so that it has counters
		t.turnTo(i)
		_, err := t.filler.out.QueueDeclare(t.filler.name, true, false, false, false, nil)
		lab.Must(b, err)
		_, _, err = t.filler.publish(1).out.Get(t.filler.name, true)
		lab.Must(b, err)
	}
	t.fill(20, 3)
	fmt.Printf("RabbitMQ %s, %d queues, 20 of them not empty\n", t.Version, benchQueues)
	return t
}

// fill publishes to so many of the queues, and waits for the statistics.
func (t track) fill(queues, messages int) {
	for i := 0; i < benchQueues; i += benchQueues / queues {
		t.turnTo(i)
		t.filler.publish(messages)
	}
	lab.Eventually(t.filler.t, 2*time.Minute, "the queues to show their messages", func() bool {
		time.Sleep(10 * time.Second)
		var depths []struct{ Messages int }
		lab.Must(t.filler.t, json.Unmarshal(t.API("GET", "queues/%2F?columns=messages", ""), &depths))
		return len(slices.DeleteFunc(depths, func(q struct{ Messages int }) bool { return q.Messages == 0 })) == queues
	})
	time.Sleep(5 * time.Second)
}

// turnTo points the filler at a queue.
func (t track) turnTo(i int) {
	t.filler.name = benchQueue(i)
	t.filler.key = benchQueue(i)
}

// protect runs a command with the metrics port and without. PROTECT_BENCH_BASELINE names another
// build of protect to run beside them.
func (t track) protect(b *testing.B, defaults, rules string, args ...string) []*runner {
	plain := benchRules(t.URL, "", defaults) + rules
	runners := []*runner{
		protectRunner(b, "protect "+args[0]+", with metrics", t.binary, benchRules(t.URL, t.Metrics, defaults)+rules, args...),
		protectRunner(b, "protect "+args[0], t.binary, plain, args...),
	}
	if baseline := os.Getenv("PROTECT_BENCH_BASELINE"); baseline != "" && args[0] != "list" {
		runners = append(runners, protectRunner(b, "the baseline", baseline, plain, args...))
	}
	return runners
}

func (t track) curl() string { return "curl -sf -u guest:guest " + t.URL + "/api/queues" }

func (t track) listing() *runner {
	return shell("curl | jq", t.curl()+` | jq '.[] | select(.messages > 10) | .name'`)
}

func (t track) bareListing(columns string) *runner {
	return shell("the bare listing", t.curl()+"/%2F?columns=name,type,state,members,online,messages,consumers"+columns+" -o /dev/null")
}

func (t track) bareMetrics(families string) *runner {
	const request = "curl -sf -o /dev/null '%s/metrics/detailed?family=queue_coarse_metrics&family=queue_consumer_count%s'"
	return shell("the bare metrics request", fmt.Sprintf(request, t.Metrics, families))
}

func (t track) loop(b *testing.B, queues int) *runner {
	var script strings.Builder
	for i := range queues {
		fmt.Fprintf(&script, "%s/%%2f/%s | jq .messages\n", t.curl(), benchQueue(i))
	}
	file := lab.Write(b, b.TempDir()+"/loop", script.String(), 0o644)
	return &runner{name: "the shell loop", args: []string{"sh", file}, once: queues > 100}
}

// BenchmarkPeers fills a real broker and runs protect and its peers side by side. -bench can select
// parts, as in Peers/backlog. The loop over all queues takes two minutes, and needs PROTECT_BENCH_LOOP=1.
func BenchmarkPeers(b *testing.B) {
	const (
		counterFamilies = "&family=queue_delivery_metrics&family=queue_exchange_metrics"
		counterColumns  = ",messages_ready,messages_unacknowledged,message_stats.publish,message_stats.deliver_get,message_stats.redeliver," +
			"message_stats.ack,message_stats.deliver_no_ack,message_stats.get_no_ack,message_stats.get"
	)
	t, all := newTrack(b), namedRules(benchQueues)
	part := func(name string, rounds int, runners func(*testing.B) []*runner) {
		b.Run(name, func(b *testing.B) { race(b, rounds, t.ProcessorTime, runners(b)...) })
	}
	part("backlog", 7, func(b *testing.B) []*runner {
		runners := append(t.protect(b, "", all, "run"), t.bareMetrics(""), t.bareListing(""), t.listing())
		if os.Getenv("PROTECT_BENCH_LOOP") != "" {
			runners = append(runners, t.loop(b, benchQueues))
		}
		return runners
	})
	part("silence", 7, func(b *testing.B) []*runner {
		return append(t.protect(b, "silent_after = '1d'", all, "run"), t.bareMetrics(counterFamilies), t.bareListing(counterColumns), t.listing())
	})
	part("500 match rules", 3, func(b *testing.B) []*runner { return append(t.protect(b, "", matchRules(), "run"), t.listing()) })
	part("20 rules", 21, func(b *testing.B) []*runner { return append(t.protect(b, "", namedRules(20), "run"), t.loop(b, 20)) })
	part("check with 20 rules", 21, func(b *testing.B) []*runner {
		address, _ := url.Parse(t.URL)
		plugin := lab.Need(b, "check_rabbitmq_queue", "nagios-plugins-rabbitmq")
		args := []string{plugin, "-H", address.Hostname(), "--port", address.Port(), "--queue", benchQueue(1)}
		peer := &runner{name: "check_rabbitmq_queue", args: args}
		return append(t.protect(b, "", namedRules(20), "check", benchQueue(1)), peer)
	})
	part("check with all rules", 11, func(b *testing.B) []*runner { return t.protect(b, "", all, "check", benchQueue(1)) })
	part("list", 3, func(b *testing.B) []*runner { return append(t.protect(b, "", all, "list"), t.listing()) })
	part("init", 3, func(b *testing.B) []*runner {
		return []*runner{shell("protect init", t.binary+" init --url "+t.URL), t.listing()}
	})
	part("500 busy queues", 5, func(b *testing.B) []*runner {
		for i := 0; i < benchQueues; i += benchQueues / 500 {
			t.turnTo(i)
			t.filler.hang(serverA)
		}
		t.fill(500, 30)
		return append(t.protect(b, "", all, "run"), t.bareMetrics(counterFamilies), t.listing())
	})
	part("every queue backed up", 3, func(b *testing.B) []*runner {
		t.fill(benchQueues, 12)
		return append(t.protect(b, "", all, "run"), t.listing())
	})
}

// BenchmarkScale shows how time, memory and the state grow, on a stand-in broker.
func BenchmarkScale(b *testing.B) {
	binary := lab.Build(b)
	working := standin.Consumer{Held: 9, Acks: 5e5}
	for _, work := range []struct {
		name, defaults string
		queue          standin.Queue
	}{
		{"empty, with silent_after", "silent_after = '1d'", standin.Queue{Published: 1e6, Acks: 1e6}},
		{"backed up, two consumers each", "", standin.Queue{Messages: 500, Published: 1e6, Acks: 1e6, Consumers: []standin.Consumer{working, working}}},
	} {
		b.Run(work.name, func(b *testing.B) {
			var withPort, without []*runner
			for _, queues := range []int{5000, 50_000} {
				broker := standin.StartBroker()
				b.Cleanup(broker.Close)
				for i := range queues {
					broker.Set(benchQueue(i), work.queue)
				}
				pass := func(name, metrics string) *runner {
					rules := benchRules(broker.URL, metrics, work.defaults) + namedRules(queues)
					return protectRunner(b, fmt.Sprint(queues, name), binary, rules, "run")
				}
				withPort = append(withPort, pass(" queues, with metrics", broker.Metrics.URL))
				without = append(without, pass(" queues", ""))
			}
			race(b, 3, func() time.Duration { return 0 }, append(withPort, without...)...)
		})
	}
}
