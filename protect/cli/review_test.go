//go:build unix

package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"protect/protect/testkit/lab"
	"protect/protect/testkit/standin"
)

func TestReviewScripts(t *testing.T) {
	runScripts(t, "review", map[string]func(*testscript.TestScript, bool, []string){
		// standins FILE QUEUE... starts a broker with these queues and an SSH server, and fills their addresses into FILE.
		"standins": func(ts *testscript.TestScript, _ bool, args []string) {
			broker := standin.StartBroker()
			ts.Defer(broker.Close)
			for _, name := range args[1:] {
				broker.Set(name, standin.Queue{})
			}
			ts.Check(os.MkdirAll(ts.MkAbs("server"), 0o755))
			server, err := standin.StartSSH(ts.MkAbs("server"))
			ts.Check(err)
			ts.Defer(server.Close)
			text := strings.NewReplacer("$URL", broker.URL, "$SERVER", server.Addr, "$KEY", server.Key, "$KNOWN", server.KnownHosts).Replace(ts.ReadFile(args[0]))
			ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
		},
	})
}

// liveSite is a real broker and real SSH servers, with a rule, a queue and a script for each of n queues.
func liveSite(tb testing.TB, n, servers int) (broker *lab.Rabbit, rulesFile, scripts string) {
	var addresses, queues []string
	for i := range servers {
		addresses = append(addresses, fmt.Sprint("127.0.0.", i+1))
	}
	sshd, broker := lab.StartSSHD(tb, addresses...), lab.StartRabbit(tb)
	scripts = filepath.Join(sshd.Home, "exec")
	var text strings.Builder
	fmt.Fprintf(&text, "broker.main = { url = %q, user = 'watcher', password = 'Zq7731' }\n", broker.URL)
	fmt.Fprintf(&text, "ssh = { user = %q, key = %q, known_hosts = %q, config = '/dev/null' }\n", sshd.User, sshd.Key, sshd.KnownHosts)
	for i := range n {
		queues = append(queues, fmt.Sprintf(`{"name": "Q%d", "vhost": "/", "durable": true, "auto_delete": false, "arguments": {}}`, i))
		lab.Write(tb, filepath.Join(scripts, fmt.Sprint(i, ".sh")), "#!/bin/sh\ntouch ran\n", 0o755)
		fmt.Fprintf(&text, "[[rule]]\nqueue = 'Q%d'\nservers = [%q, %q]\npath = '~/exec'\nscript = '%[1]d.sh'\n",
			i, sshd.Server(addresses[i%servers]), sshd.Server(addresses[(i+1)%servers]))
	}
	broker.API("POST", "definitions", `{"queues": [`+strings.Join(queues, ",")+`]}`)
	broker.API("PUT", "users/watcher", `{"password": "Zq7731", "tags": "management"}`)
	broker.API("PUT", "permissions/%2F/watcher", `{"configure": "", "write": "", "read": ""}`)
	rulesFile = lab.Write(tb, filepath.Join(tb.TempDir(), "rules.toml"), text.String(), 0o600)
	var said string
	defer func() {
		if tb.Failed() {
			tb.Log(said)
		}
	}()
	lab.Eventually(tb, 3*time.Minute, "lint --live to pass, once every queue has statistics", func() bool {
		var code int
		said, code = runInProcess("lint", "--live", rulesFile)
		return code == 0
	})
	return broker, rulesFile, scripts
}

func runInProcess(args ...string) (output string, code int) {
	var out strings.Builder
	code = Main(append([]string{"protect"}, args...), nil, &out, &out)
	return out.String(), code
}

func TestLintLiveOnRealServers(t *testing.T) {
	broker, rulesFile, scripts := liveSite(t, 4, 2)
	lab.Must(t, os.Remove(filepath.Join(scripts, "1.sh")))
	broker.API("DELETE", "queues/%2F/Q2", "")
	broker.API("PUT", "queues/%2F/stray", `{"durable": true}`)
	said, code := runInProcess("lint", "--live", rulesFile)
	for _, want := range []string{
		`warning +broker.main +without the monitoring tag`, `ok +queues +3 watched`, `but missing\s+line 13: Q2`, `covered by no rule\s+stray`,
		`FAILED +127.0.0.2:\d+ +1 of 4 programs cannot start\s+line 8: there is no script ~/exec/1.sh`,
	} {
		if !regexp.MustCompile(want).MatchString(said) {
			t.Errorf("no %s in\n%s", want, said)
		}
	}
	left, _ := os.ReadDir(filepath.Dir(rulesFile))
	if _, err := os.Stat(filepath.Join(scripts, "ran")); code != 1 || err == nil || len(left) != 1 {
		t.Errorf("exit code %d, a script ran: %v, files: %v", code, err == nil, left)
	}
}
