//go:build install && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/journal"
	"protect/protect/testkit/lab"
)

const (
	installLog   = "/var/log/protect/protect.log"
	installState = "/var/lib/protect/state.json"
)

// TestInstall installs the .deb on this machine, lets cron restart a frozen consumer, and
// takes everything away again.
func TestInstall(t *testing.T) {
	installCheckMachine(t)
	first, second := installBuild(t, "0.0.1"), installBuild(t, "0.0.2")
	broker, sshd := lab.StartRabbit(t), lab.StartSSHD(t)
	broker.API("PUT", "users/monitor", `{"password": "only-looks", "tags": "monitoring"}`)
	broker.API("PUT", "permissions/%2F/monitor", `{"configure": "", "write": "", "read": ""}`)
	decoder := installFrozenDecoder(t, broker)

	t.Cleanup(func() {
		installShell(t, "dpkg --purge protect; rm -rf /etc/protect /var/lib/protect /var/log/protect; userdel protect")
	})
	installShell(t, `dpkg -i "$1"; ! grep '^[^#]*/usr/bin/protect' /etc/cron.d/protect`, first)
	installConfigure(t, broker, sshd, decoder)
	installShell(t, `sed -i 's/^#\*/*/' /etc/cron.d/protect; dpkg -i "$1"; protect --version | grep ' 0.0.2$'`, second)

	// Root makes the state, the lock and the log before the cron user does.
	const maintenance = "umask 077; sudo protect pause --all --reason maintenance; sudo protect resume --all"
	installShell(t, maintenance)
	stopCron := installCron(t)
	installAwait(t, journal.Backlog)
	rotate := func() { installShell(t, `logrotate --force --state "$1/status" /etc/logrotate.d/protect`, t.TempDir()) }
	rotate()
	installShell(t, maintenance)
	rotate()
	installAwait(t, journal.Resolved)
	stopCron()
	installCheckOutcome(t, broker, decoder)

	closed := t.TempDir() // as root's home is
	report := func() string {
		return installShell(t, `cd "$1"; chmod 700 .; sudo -u protect protect report --csv`, closed)
	}
	before := report()
	rotate()
	if after := report(); after != before || !strings.Contains(after, "observations") {
		t.Errorf("the report before rotation:\n%s\nand after:\n%s", before, after)
	}
	installShell(t, `test -s "$1.3.gz"; ! find /var/lib/protect /var/log/protect ! -user protect | grep .`, installLog)
	installShell(t, `sudo -u nobody protect status 2>&1 | grep 'hint: use sudo'; ! sudo -u nobody cat /etc/protect/mq.secret`)
	installShell(t, `dpkg --remove protect; test ! -e /usr/bin/protect; test -s "$1"; test -s "$2.1"`, installState, installLog)
	installShell(t, `dpkg --purge protect; test -s /var/lib/protect/.ssh/id_ed25519
		for gone in "$1" /var/log/protect /etc/cron.d/protect /etc/protect/rules.toml; do test ! -e "$gone"; done`, installState)
}

func installCheckMachine(t *testing.T) {
	if os.Geteuid() != 0 {
		lab.Skip(t, "installing a package needs root")
	}
	for program, from := range map[string]string{
		"dpkg": "dpkg", "cron": "cron", "logrotate": "logrotate", "sudo": "sudo", "unshare": "util-linux", "amqp-consume": "amqp-tools",
	} {
		lab.Need(t, program, from)
	}
	_, noUser := user.Lookup("protect")
	if found := installShell(t, "ls -d /usr/bin/protect /etc/protect /etc/cron.d/protect /var/lib/protect /var/log/protect 2>/dev/null || true"); noUser == nil || found != "" {
		t.Fatalf("this machine already has protect's user or files, which the test would delete:\n%s", found)
	}
	if err := exec.Command("sh", "-c", "kill -0 $(cat /run/crond.pid)").Run(); err == nil {
		t.Fatal("stop this machine's cron first: it would run the job too")
	}
}

// installShell runs a script outside the checkout. A negated command counts only if it is the last.
func installShell(t *testing.T, script string, args ...string) string {
	t.Helper()
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir, cmd.Env = "/", []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func installBuild(t *testing.T, version string) (deb string) {
	dist := t.TempDir()
	cmd := exec.Command(filepath.Join(lab.Root(), ".ci/release"), version)
	cmd.Env = append(os.Environ(), "PROTECT_DIST="+dist, "PROTECT_TARGETS=linux/"+runtime.GOARCH, "PROTECT_MAINTAINER=install test <root@localhost>")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("release: %v\n%s", err, out)
	}
	installShell(t, `cd "$1"; sha256sum --check SHA256SUMS`, dist)
	return fmt.Sprintf("%s/protect_%s-1_%s.deb", dist, version, runtime.GOARCH)
}

// installFrozenDecoder leaves 50 messages waiting for a stopped process, and returns its folder.
func installFrozenDecoder(t *testing.T, broker *lab.Rabbit) string {
	dir, channel := t.TempDir(), broker.Channel("127.0.0.1", "/")
	_, err := channel.QueueDeclare("observations", true, false, false, false, nil)
	lab.Must(t, err)
	lab.Write(t, dir+"/decoder.sh", fmt.Sprintf(`#!/bin/sh
echo "$1${SSH_CONNECTION:+ over ssh}" >>calls
if [ "$1" = restart ]; then
	grep -o '(stopped)' "/proc/$(cat pid)/status" >>calls
	kill -9 "$(cat pid)"
fi
setsid amqp-consume --url amqp://guest:guest@%s --queue observations --prefetch-count 5 cat >>decoded 2>errors &
echo $! >pid
echo "decoder started"
`, broker.AMQP), 0o755)
	signal := func(s syscall.Signal) error {
		pid, err := strconv.Atoi(strings.TrimSpace(installShell(t, `cat "$1/pid"`, dir)))
		lab.Must(t, err)
		return syscall.Kill(pid, s)
	}
	installShell(t, `cd "$1"; ./decoder.sh start`, dir)
	t.Cleanup(func() { _ = signal(syscall.SIGKILL) })
	lab.Eventually(t, time.Minute, "the consumer", func() bool { return installQueue(t, broker).Consumers == 1 })
	lab.Must(t, signal(syscall.SIGSTOP))
	for range 50 {
		lab.Must(t, channel.Publish("", "observations", false, false, amqp.Publishing{Body: []byte("x")}))
	}
	lab.Eventually(t, time.Minute, "the backlog", func() bool {
		queue := installQueue(t, broker)
		return queue.Messages == 50 && queue.Consumers == 1
	})
	return dir
}

func installQueue(t *testing.T, broker *lab.Rabbit) (queue struct{ Messages, Consumers int }) {
	lab.Must(t, json.Unmarshal(broker.API("GET", "queues/%2F/observations", ""), &queue))
	return queue
}

// installConfigure fills in the example in the packaged rules.
func installConfigure(t *testing.T, broker *lab.Rabbit, sshd *lab.SSHD, decoder string) {
	installShell(t, `sed -i -E 's/^# (\[|[a-z_]+ = )/\1/' /etc/protect/rules.toml
		sed -i "s|http://mq1:15672|$1|; s|\"decoder\"|\"$2\"|; s|\"decode1\", \"decode2\"|\"$3\"|; s|/opt/decoder|$4|" /etc/protect/rules.toml
		echo 'for = "30s"' >>/etc/protect/rules.toml
		umask 022; echo only-looks >/etc/protect/mq.secret
		install -d -o protect -m 700 /var/lib/protect/.ssh
		install -o protect -m 600 "$5" /var/lib/protect/.ssh/id_ed25519
		install -o protect -m 600 "$6" /var/lib/protect/.ssh/known_hosts`,
		broker.URL, sshd.User, sshd.Server("127.0.0.1"), decoder, sshd.Key, sshd.KnownHosts)
}

// installCron starts a cron that sees no job but the package's, and can send no mail.
func installCron(t *testing.T) (stop func()) {
	dir := t.TempDir()
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(installShell(t, `tail "$1/cron.out" "$2" "$3"* || true`, dir, installState, installLog))
		}
	})
	return lab.Daemon(t, dir+"/cron.out", nil, "unshare", "--mount", "--propagation", "private", "sh", "-ec", `
		mkdir cron.d; cp -p /etc/cron.d/protect cron.d; : >crontab
		mount --bind cron.d /etc/cron.d
		mount --bind crontab /etc/crontab
		mount -t tmpfs tmpfs /var/spool/cron
		mount -t tmpfs tmpfs /run
		[ ! -e /usr/sbin/sendmail ] || mount --bind /bin/true /usr/sbin/sendmail
		exec /usr/sbin/cron -f`)
}

func installEvents(t *testing.T) (events []journal.Event) {
	_, err := journal.Read(installLog, func(e journal.Event) { events = append(events, e) })
	lab.Must(t, err)
	return events
}

func installAwait(t *testing.T, kind journal.Kind) {
	lab.Eventually(t, 5*time.Minute, "cron to log "+string(kind), func() bool {
		return slices.ContainsFunc(installEvents(t), func(e journal.Event) bool { return e.Event == kind })
	})
	installShell(t, `flock "$1.lock" true`, installState) // the end of that pass
}

func installCheckOutcome(t *testing.T, broker *lab.Rabbit, decoder string) {
	t.Log("\n" + installShell(t, `zcat -f "$1.2.gz" "$1.1" "$1"`, installLog))
	var story []string
	for _, e := range installEvents(t) {
		entry := strings.TrimSpace(fmt.Sprint(e.Event, " ", e.Of))
		if e.Messages != nil {
			entry += fmt.Sprint(" ", *e.Messages)
		}
		story = append(story, entry)
	}
	const want = "paused, resumed, backlog 50, paused, resumed, stalled 50, restart 50, resolved stalled 0"
	if got := strings.Join(story, ", "); !strings.HasPrefix(got, want) || strings.Count(got, "restart") != 1 {
		t.Errorf("the log tells\n%s, want\n%s", got, want)
	}
	if calls := installShell(t, `cat "$1/calls"`, decoder); calls != "start\nrestart over ssh\n(stopped)\n" {
		t.Errorf("the script noted %q", calls)
	}
	decoded := installShell(t, `cat "$1/decoded"`, decoder)
	if queue := installQueue(t, broker); queue.Messages != 0 || queue.Consumers != 1 || len(decoded) != 50 {
		t.Errorf("the queue is %+v, and %d of 50 messages were decoded", queue, len(decoded))
	}
}
