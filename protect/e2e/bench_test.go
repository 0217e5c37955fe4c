//go:build unix

package e2e

import (
	"fmt"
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
func benchRules(url, defaults string) string {
	return fmt.Sprintf("[broker.main]\nurl = %q\n[defaults]\nfor = '1d'\n%s\n", url, defaults)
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
	times []time.Duration
}

func shell(name, script string) *runner {
	return &runner{name: name, args: []string{"sh", "-c", script}}
}

func protectRunner(b *testing.B, binary, rules string, args ...string) *runner {
	s := newSite(b, "%s", rules)
	return &runner{name: "protect " + args[0], args: append([]string{binary, "--rules", s.path("rules.toml")}, args...), state: s.path("rules.state.json")}
}

// The broker answers from a cache for five times as long as a listing took. Cron never gets
// that, so after a run that lists, the next waits so many times its length.
const outlastCache = 5

// race runs the commands in turn, and prints each median beside its ratio to the first's.
func race(b *testing.B, work string, rounds, rest int, runners ...*runner) {
	b.Run(work, func(b *testing.B) { runRace(b, rounds, rest, runners) })
}

func runRace(b *testing.B, rounds, rest int, runners []*runner) {
	run := func(r *runner, wrapper ...string) time.Duration {
		start, args := time.Now(), slices.Concat(wrapper, r.args)
		if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
			b.Fatalf("%s: %v\n%.1000s", r.name, err, out)
		}
		took := time.Since(start)
		if !r.once {
			time.Sleep(time.Duration(rest) * took)
		}
		return took
	}
	peaks := map[*runner]string{}
	for _, r := range runners { // also the warm-up, which leaves a state
		if file := b.TempDir() + "/peak"; !r.once {
			run(r, lab.Need(b, "/usr/bin/time", "time"), "-f", "%M", "-o", file)
			written, _ := os.ReadFile(file)
			kB, _ := strconv.Atoi(strings.TrimSpace(string(written)))
			peaks[r] = fmt.Sprintf("%d MB", kB/1000)
		}
	}
	for round := range rounds {
		for _, r := range runners {
			if !r.once || round == 0 {
				r.times = append(r.times, run(r))
			}
		}
	}
	median := func(r *runner) time.Duration { return slices.Sorted(slices.Values(r.times))[len(r.times)/2] }
	var rows [][]string
	for _, r := range runners {
		row := []string{" ", r.name, fmt.Sprintf("%.1f ms", median(r).Seconds()*1000), fmt.Sprintf("%.2f×", float64(median(r))/float64(median(runners[0]))), peaks[r]}
		if info, err := os.Stat(r.state); err == nil {
			row = append(row, fmt.Sprintf("state %d kB", info.Size()/1000))
		}
		rows = append(rows, row)
	}
	fmt.Printf("%s\n%s\n", b.Name(), strings.Join(text.Table(rows), "\n"))
}

// BenchmarkPeers fills a real broker and runs protect and its peers side by side.
func BenchmarkPeers(b *testing.B) {
	const queues = 5000
	lab.Need(b, "jq", "jq")
	plugin := lab.Need(b, "check_rabbitmq_queue", "nagios-plugins-rabbitmq")
	binary, broker := lab.Build(b), lab.StartRabbit(b)
	filler := declare(b, broker, "/", benchQueue(0))
	fill := func(every, messages int) {
		for i := 0; i < queues; i += every {
			filler.name = benchQueue(i)
			_, err := filler.out.QueueDeclare(filler.name, true, false, false, false, nil)
			lab.Must(b, err)
			filler.publish(messages)
		}
	}
	fill(1, 1) // so that each has counters
	for i := range queues {
		_, err := filler.out.QueuePurge(benchQueue(i), false)
		lab.Must(b, err)
	}
	fill(250, 3)
	time.Sleep(20 * time.Second)
	fmt.Printf("RabbitMQ %s, %d queues, 20 of them not empty\n", broker.Version, queues)

	curl := "curl -sf -u guest:guest " + broker.URL + "/api/queues"
	listing := func() *runner { return shell("curl | jq", curl+` | jq '.[] | select(.messages > 10) | .name'`) }
	bare := func(columns string) *runner {
		return shell("the bare request", curl+"/%2F?columns=name,messages,state,type"+columns+" -o /dev/null")
	}
	const flowColumns = ",messages_ready,message_stats.publish,message_stats.deliver_get,message_stats.redeliver"
	loop := func(n int) *runner {
		var script strings.Builder
		for i := range n {
			fmt.Fprintf(&script, "%s/%%2f/%s | jq .messages\n", curl, benchQueue(i))
		}
		return &runner{name: "the shell loop", args: []string{"sh", lab.Write(b, b.TempDir()+"/loop", script.String(), 0o644)}, once: n > 100}
	}
	pass := func(defaults, rules string) *runner {
		return protectRunner(b, binary, benchRules(broker.URL, defaults)+rules, "run")
	}

	race(b, "5,000 named rules", 11, outlastCache, pass("", namedRules(queues)), bare(""), listing(), loop(queues))
	race(b, "silent_after on all", 11, outlastCache, pass("silent_after = '1d'", namedRules(queues)), bare(flowColumns), listing())
	race(b, "500 match rules", 5, outlastCache, pass("", matchRules()), listing())
	race(b, "20 rules", 21, 0, pass("", namedRules(20)), loop(20))
	check := func(rules int) *runner {
		r := protectRunner(b, binary, benchRules(broker.URL, "")+namedRules(rules), "check", benchQueue(1))
		r.name += fmt.Sprintf(", %d rules", rules)
		return r
	}
	host, port, _ := strings.Cut(strings.TrimPrefix(broker.URL, "http://"), ":")
	race(b, "check", 21, 0, check(20), check(queues), &runner{name: "check_rabbitmq_queue", args: []string{plugin, "-H", host, "--port", port, "--queue", benchQueue(1)}})

	fill(1, 12)
	time.Sleep(20 * time.Second)
	race(b, "every queue backed up", 5, outlastCache, pass("", namedRules(queues)), listing())
}

// BenchmarkScale shows how time, memory and the state grow, on a stand-in broker.
func BenchmarkScale(b *testing.B) {
	binary := lab.Build(b)
	for _, work := range []struct {
		name  string
		queue standin.Queue
	}{
		{"empty, with silent_after", standin.Queue{Published: 1e6, Acks: 1e6}},
		{"backed up, two consumers each", standin.Queue{Messages: 500, Published: 1e6, Acks: 1e6, Consumers: []standin.Consumer{{Held: 9, Acks: 5e5}, {Held: 9, Acks: 5e5}}}},
	} {
		var runners []*runner
		for _, queues := range []int{5000, 50_000} {
			broker := standin.StartBroker()
			b.Cleanup(broker.Close)
			for i := range queues {
				broker.Set(benchQueue(i), work.queue)
			}
			defaults := map[bool]string{true: "silent_after = '1d'"}[work.queue.Messages == 0]
			r := protectRunner(b, binary, benchRules(broker.URL, defaults)+namedRules(queues), "run")
			r.name, runners = fmt.Sprint(queues, " queues"), append(runners, r)
		}
		race(b, work.name, 5, 0, runners...)
	}
}
