//go:build unix

// Package e2e tests the watchdog as its users run it: as a process, against real servers.
package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/cli"
	"protect/protect/journal"
	"protect/protect/testkit/lab"
)

// bin holds the test binary under the names protect and decoder, for any user to run.
var bin string

func TestMain(m *testing.M) {
	switch filepath.Base(os.Args[0]) {
	case "protect":
		os.Exit(cli.Main(os.Args, os.Stdin, os.Stdout, os.Stderr))
	case "decoder":
		log.Fatal(decode(os.Args[1], os.Args[2]))
	}
	self, err := os.ReadFile(os.Args[0])
	if err == nil {
		bin, err = os.MkdirTemp("", "protect-e2e")
	}
	if err = errors.Join(err, os.Chmod(bin, 0o755), os.WriteFile(bin+"/protect", self, 0o755), os.Link(bin+"/protect", bin+"/decoder")); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(bin)
	// The tests mostly wait for a broker's statistics, so more can run at once than there are cores.
	if err := flag.Set("test.parallel", "4"); err != nil {
		log.Print(err)
	}
	m.Run()
}

// decode is a consumer that takes 10 ms for a message.
func decode(address, queue string) error {
	conn, err := amqp.Dial("amqp://" + address)
	if err != nil {
		return err
	}
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	if err := channel.Qos(20, 0, false); err != nil {
		return err
	}
	deliveries, err := channel.Consume(queue, "", false, false, false, false, nil)
	for delivery := range deliveries {
		time.Sleep(10 * time.Millisecond)
		err = delivery.Ack(false)
	}
	return err
}

// site is a folder with a rules file.
type site struct {
	t   testing.TB
	dir string
	env []string
}

func newSite(t testing.TB, format string, args ...any) *site {
	s := &site{t: t, dir: t.TempDir()}
	s.write("rules.toml", fmt.Sprintf(format, args...))
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, text string) { lab.Write(s.t, s.path(name), text, 0o644) }

func (s *site) read(name string) string { return readFile(s.path(name)) }

// readFile takes a file that is not there for an empty one.
func readFile(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

// command runs protect as cron does: from another folder, with next to no environment.
// PROTECT_TEST_BINARY names another build to test, such as an earlier release.
func (s *site) command(args ...string) *exec.Cmd {
	binary := cmp.Or(os.Getenv("PROTECT_TEST_BINARY"), bin+"/protect")
	cmd := exec.Command(binary, append(args, "--rules", s.path("rules.toml"))...)
	cmd.Dir, cmd.Env = "/", append([]string{"PATH=/usr/bin:/bin", "HOME=" + s.dir, "GORACE=atexit_sleep_ms=0"}, s.env...)
	return cmd
}

func outcomeOf(cmd *exec.Cmd) (output string, code int) {
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		return err.Error(), -1
	}
	return string(out), cmd.ProcessState.ExitCode()
}

func (s *site) try(args ...string) (output string, code int) { return outcomeOf(s.command(args...)) }

// expect runs protect and checks its exit code, and that its output holds the text.
func (s *site) expect(code int, text string, args ...string) string {
	s.t.Helper()
	output, got := s.try(args...)
	if got != code || !strings.Contains(output, text) {
		s.t.Fatalf("protect %v: exit %d, want %d and %q:\n%s", args, got, code, text, output)
	}
	return output
}

// until runs a command every second until its output holds the text.
func (s *site) until(text string, args ...string) (output string) {
	s.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(time.Second) {
		if output, _ = s.try(args...); strings.Contains(output, text) {
			return output
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("protect %v never said %q; last:\n%s\nlog:\n%s", args, text, output, s.read("rules.log"))
		}
	}
}

// logged returns the log's lines, of the given kinds or of all.
func (s *site) logged(kinds ...journal.Kind) (events []journal.Event) {
	for line := range bytes.Lines([]byte(s.read("rules.log"))) {
		var event journal.Event
		lab.Must(s.t, json.Unmarshal(line, &event))
		if len(kinds) == 0 || slices.Contains(kinds, event.Event) {
			events = append(events, event)
		}
	}
	return events
}

// events is logged for one queue.
func (s *site) events(queue string, kinds ...journal.Kind) []journal.Event {
	return slices.DeleteFunc(s.logged(kinds...), func(event journal.Event) bool { return event.Queue != queue })
}

func sshTable(sshd *lab.SSHD) string {
	return fmt.Sprintf("[ssh]\nuser = %q\nkey = %q\nknown_hosts = %q\n", sshd.User, sshd.Key, sshd.KnownHosts)
}
