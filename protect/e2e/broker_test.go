//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/cred"
	"protect/protect/rabbit"
	"protect/protect/rules"
	"protect/protect/rules/expr"
	"protect/protect/testkit/lab"
)

// TestAwkwardBroker has a path prefix, TLS with client certificates, and odd names.
func TestAwkwardBroker(t *testing.T) {
	t.Parallel()
	const vhost, name, password = "省/局", "a/b?c#d %2F+气象", "p#ss:w@rd/"
	certs, tlsPort := t.TempDir(), lab.Port(t)
	out, err := exec.Command(lab.Need(t, "openssl", "openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=ca",
		"-keyout", certs+"/ca.key", "-out", certs+"/ca.pem").CombinedOutput()
	if err == nil {
		out, err = exec.Command("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=peer", "-CA", certs+"/ca.pem", "-CAkey", certs+"/ca.key",
			"-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE", "-keyout", certs+"/peer.key", "-out", certs+"/peer.pem").CombinedOutput()
	}
	if err != nil {
		t.Fatalf("openssl: %v\n%s", err, out)
	}
	broker := lab.StartRabbit(t, "management.path_prefix = /rabbitmq", "management.ssl.ip = 127.0.0.1", fmt.Sprint("management.ssl.port = ", tlsPort),
		"management.ssl.cacertfile = "+certs+"/ca.pem", "management.ssl.certfile = "+certs+"/peer.pem", "management.ssl.keyfile = "+certs+"/peer.key",
		"management.ssl.verify = verify_peer", "management.ssl.fail_if_no_peer_cert = true")
	broker.API("PUT", "vhosts/"+url.PathEscape(vhost), "{}")
	broker.API("PUT", "users/monitor", fmt.Sprintf(`{"password":%q,"tags":"monitoring"}`, password))
	broker.API("PUT", "permissions/"+url.PathEscape(vhost)+"/guest", `{"configure":".*","write":".*","read":".*"}`)
	broker.API("PUT", "permissions/"+url.PathEscape(vhost)+"/monitor", `{"configure":"","write":"","read":""}`)
	odd := declare(t, broker, vhost, name).publish(25)
	for i := range 520 {
		_, err := odd.out.QueueDeclare(fmt.Sprint("q", i), true, false, false, false, nil)
		lab.Must(t, err)
	}

	site := func(settings string) *site {
		s := newSite(t, "[broker.main]\nuser = 'monitor'\npassword_file = 'secret'\n%s\n[[rule]]\nqueue = %q\n[[rule]]\nmatch = 'q.*'", settings, name)
		s.write("secret", password+"\r\n")
		s.env = []string{"HTTP_PROXY=http://127.0.0.1:1", "HTTPS_PROXY=http://127.0.0.1:1"}
		return s
	}
	plain := fmt.Sprintf("url = '%s/'\n", broker.URL)
	secure := fmt.Sprintf("url = 'https://127.0.0.1:%d/rabbitmq'\nvhost = %q\n", tlsPort, vhost)
	s := site(plain + "vhost = '" + vhost + "'")
	s.until("521 queues watched, 1 backlog, 520 ok", "run", "--dry-run")
	s.expect(1, "BACKLOG "+name+": 25 messages", "check", name)
	s.expect(0, name+"\n", "query", "-r", name, ".name")
	s.expect(2, "MISSING", "check", "q999")
	site(secure+fmt.Sprintf("ca_file = '%s/ca.pem'\ncert_file = '%[1]s/peer.pem'\nkey_file = '%[1]s/peer.key'", certs)).expect(0, "521 queues", "run", "--dry-run")

	for settings, says := range map[string]string{
		plain:                      "no permission on the vhost",
		plain + "vhost = 'absent'": `there is no vhost "absent"`,
		secure:                     "set ca_file",
		"url = '" + strings.TrimSuffix(broker.URL, "/rabbitmq") + "'": "path prefix",
		"url = 'http://" + broker.AMQP + "'":                          "this is the AMQP port",
	} {
		s := site(settings)
		if output := s.expect(1, says, "run") + s.expect(3, says, "check", name) + s.read("rules.log"); strings.Contains(output, password) || len(s.events(name)) > 0 {
			t.Errorf("a password or a finding about one queue in:\n%s", output)
		}
	}
	s.write("secret", "wrong")
	s.expect(1, `user "monitor" is refused (401)`, "run")

	broker.Ctl("set_vm_memory_high_watermark", "0.0000001")
	s.write("secret", password)
	s.until("likely cause: memory alarm on "+broker.Node, "check", name)
}

// TestListing checks the two things that reading a listing relies on.
func TestListing(t *testing.T) {
	t.Parallel()
	broker := lab.StartRabbit(t)
	broker.API("PUT", "policies/%2f/p", `{"pattern":".","apply-to":"queues","definition":{"max-length":1000}}`)
	queues := []*actor{declare(t, broker, "/", "classic", amqp.Table{"x-message-ttl": 1 << 30}), declare(t, broker, "/", "unused")}
	if atLeast(broker.Version, "3.10") {
		queues = append(queues, declare(t, broker, "/", "quorum", amqp.Table{"x-queue-type": "quorum"}).hang(serverA).publish(25))
	}
	queues[0].hang(serverA).publish(25)
	client, err := rabbit.New([]string{broker.URL}, cred.Login{User: "guest", Password: cred.Source{Inline: cred.NewSecret("guest")}}, time.Minute)
	lab.Must(t, err)

	// An expression gets the same value whichever request served it.
	for _, queue := range queues {
		var differences []string
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Second) {
			whole := queue.json()
			differences = map[bool][]string{true: {"no statistics yet"}}[whole["messages"] == nil || queue.name != "unused" && whole["message_stats"] == nil]
			for field, want := range whole {
				listed, err := client.Queues(t.Context(), "/", []string{"name", "messages", field})
				lab.Must(t, err)
				if got := listed[queue.name][field]; rabbit.Listable(field) && !reflect.DeepEqual(got, want) {
					differences = append(differences, fmt.Sprintf("%s is %v, not %v", field, got, want))
				}
				if meant, misspelt := rules.Misspelt(expr.Field{field}); misspelt {
					t.Fatalf("RabbitMQ %s has .%s, which is taken for a typing error of %q", broker.Version, field, meant)
				}
			}
			if differences == nil {
				break
			}
		}
		if differences != nil {
			t.Errorf("in a listing of %s: %q", queue.name, differences)
		}
	}

	// Watching wakes no idle queue.
	lab.Eventually(t, time.Minute, "the queue to fall idle", func() bool { return queues[1].json()["idle_since"] != nil })
	before := queues[1].json()["idle_since"]
	s := newSite(t, "[broker.main]\nurl = %q\n[[rule]]\nmatch = '.*'\nsilent_after = '1h'", broker.URL)
	s.expect(0, "", "run")
	s.expect(0, "OK", "check", "unused")
	time.Sleep(7 * time.Second)
	if after := queues[1].json()["idle_since"]; after != before {
		t.Errorf("idle since %v, then since %v", before, after)
	}
}

func TestClusterLosesTheNodeBeingAsked(t *testing.T) {
	t.Parallel()
	nodes := lab.StartCluster(t, 3)
	declare(t, nodes[0], "/", "on-first").publish(25)
	declare(t, nodes[1], "/", "on-second").publish(25).await("messages", 25)
	declare(t, nodes[2], "/", "working").publish(2000).work(serverA, tick)
	urls, _ := json.Marshal([]string{nodes[0].URL, nodes[1].URL, nodes[2].URL})
	s := newSite(t, "[broker.main]\nurl = %s\n[[rule]]\nmatch = '(?<n>.*)'\nservers = ['local']\ncommand = 'true ${n}'\nfor = '15s'", urls)
	s.until(`"backlog": 3`, "run", "--json")
	nodes[0].Kill()
	// The broker lists its live queues and then the others, so for an instant it may list this one as neither.
	lab.Eventually(t, patience, "the others to notice", func() bool {
		return strings.Contains(string(nodes[1].API("GET", "queues?columns=state", "")), "down")
	})
	s.until("restart on-second", "run")
	s.expect(3, "UNKNOWN on-first", "check", "on-first")
	s.expectLog("on-first", "")
	s.expectLog("working", "")
}
