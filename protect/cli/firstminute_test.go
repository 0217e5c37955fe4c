//go:build unix

package cli

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/testkit/lab"
)

// The README's first steps, by a user who may only look: init, lint --live, list and check, with no pass.
func TestFirstMinuteOnARealBroker(t *testing.T) {
	broker := lab.StartClusterWith(t, 1, lab.RabbitOptions{Plugins: []string{"rabbitmq_prometheus"}})[0]
	broker.API("PUT", "users/watcher", `{"password": "Zq7731", "tags": "monitoring"}`)
	for _, vhost := range []string{"%2F", "billing"} {
		broker.API("PUT", "vhosts/"+vhost, "{}")
		broker.API("PUT", "permissions/"+vhost+"/watcher", `{"configure": "", "write": "", "read": ""}`)
	}
	broker.API("PUT", "policies/%2F/dlx", `{"pattern": "^jobs", "definition": {"dead-letter-exchange": "amq.fanout"}}`)
	for _, queue := range []string{"%2F/jobs.hung", "%2F/jobs.busy", "%2F/mail", "%2F/morgue", "billing/invoices"} {
		broker.API("PUT", "queues/"+queue, `{"durable": true}`)
	}
	broker.API("POST", "bindings/%2F/e/amq.fanout/q/morgue", "{}")
	channel := broker.Channel("127.0.0.1", "/")
	for range 2000 {
		lab.Must(t, channel.Publish("", "jobs.hung", false, false, amqp.Publishing{}))
		lab.Must(t, channel.Publish("", "jobs.busy", false, false, amqp.Publishing{}))
	}
	consume := func(from, queue string, autoAck bool) <-chan amqp.Delivery {
		channel := broker.Channel(from, "/")
		lab.Must(t, channel.Qos(1, 0, false))
		deliveries, err := channel.Consume(queue, "", autoAck, false, false, false, nil)
		lab.Must(t, err)
		return deliveries
	}
	consume("127.0.0.2", "jobs.hung", false)
	consume("127.0.0.4", "mail", true)
	busy := consume("127.0.0.3", "jobs.busy", false)
	go func() {
		for delivery := range busy {
			time.Sleep(200 * time.Millisecond)
			_ = delivery.Reject(false) // it fails only when the test has ended
		}
	}()

	t.Setenv("PROTECT_PASSWORD", "Zq7731")
	await := func(args []string, patterns ...string) (said string) {
		defer func() {
			if t.Failed() {
				t.Log(said)
			}
		}()
		lab.Eventually(t, 2*time.Minute, fmt.Sprint(args[0], " to say ", patterns), func() bool {
			said, _ = runInProcess(args...)
			for _, pattern := range patterns {
				if !regexp.MustCompile("(?m)" + pattern).MatchString(said) {
					return false
				}
			}
			return true
		})
		return said
	}
	written := await([]string{"init", "--url", broker.URL, "--user", "watcher"},
		`^metrics = "`+broker.Metrics, `^match = 'morgue'\nuse = \["dead_letters"\]`,
		`^match = 'jobs\\\.\.\*'\n# servers = \["127.0.0.2", "127.0.0.3"\]`, `^vhost = "billing"`)
	folder := t.TempDir()
	save := func(name, old, new string) string {
		return lab.Write(t, filepath.Join(folder, name), strings.Replace(written, old, new, 1), 0o644)
	}
	file := save("rules.toml", "[defaults]", "[defaults]\nfor = '15s'")
	await([]string{"lint", "--live", file},
		`0 errors, 0 warnings`, `^ok +broker.main +the metrics port answers`, `^ok +queues +5 watched`, `auto-ack.*\n +line \d+: mail `)
	await([]string{"lint", "--live", save("none.toml", "\nmetrics", "\n#")}, `hint: add metrics = "`+broker.Metrics)
	await([]string{"lint", "--live", save("wrong.toml", broker.Metrics, broker.URL)}, `^FAILED +broker.main +metrics cannot be used`)
	await([]string{"list", "--rules", file},
		`\AVERDICT.*\nstalled +/ +jobs.hung +2000 +1 +15s +learning .*\nbacklog +/ +jobs.busy `, `^ok +/ +morgue `, `^ok +billing +invoices `)
	await([]string{"check", "--rules", file, "jobs.hung"}, `\ASTALLED`)
	await([]string{"check", "--rules", file, "invoices"}, `\AOK`, `vhost billing`)
	await([]string{"check", "--rules", file, "absent"}, `\AMISSING`)

	// After a pass, they go by its clocks. The samples then only draw the depth.
	await([]string{"run", "--rules", file})
	await([]string{"check", "--rules", file, "jobs.hung"}, `\ASTALLED`, `timed by +the state`, `█  last 2m, peak 2000`)
	await([]string{"list", "--rules", file, "--json", "*hung"}, `"verdict": "stalled"`, `"timed_by": "state"`)
}
