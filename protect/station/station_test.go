//go:build unix

package station

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/journal"
	"protect/protect/rules"
	"protect/protect/testkit/lab"
	"protect/protect/text"
)

const patience = 3 * time.Minute

// station is a sender's folders and, with a broker, a vhost in which X routes the type A to Q.
type station struct {
	testing.TB
	Job
	dir, vhost string
	broker     *lab.Rabbit
	channel    *amqp.Channel
	dropped    map[string]string
}

// Job has fields of these names too.
func (s *station) Log(args ...any) { s.TB.Log(args...) }
func (s *station) Name() string    { return s.TB.Name() }

var vhosts atomic.Int64

func newStation(tb testing.TB, broker *lab.Rabbit, keys ...string) *station {
	s := &station{TB: tb, dir: tb.TempDir(), broker: broker, vhost: fmt.Sprint("v", vhosts.Add(1)), dropped: map[string]string{}}
	lab.Must(tb, os.Mkdir(s.dir+"/inbox", 0o755))
	if broker == nil {
		s.configure(newProxy(tb, "").address, keys...)
		return s
	}
	broker.API("PUT", "vhosts/"+s.vhost, "{}")
	broker.API("PUT", "permissions/"+s.vhost+"/guest", `{"configure":".*","write":".*","read":".*"}`)
	s.channel = broker.Channel("127.0.0.1", s.vhost)
	lab.Must(tb, s.channel.ExchangeDeclare("X", "topic", true, false, false, false, nil))
	s.bind("Q", "A", nil)
	s.configure(broker.AMQP, keys...)
	return s
}

func (s *station) bind(queue, key string, arguments amqp.Table) {
	_, err := s.channel.QueueDeclare(queue, true, false, false, false, arguments)
	lab.Must(s, err)
	lab.Must(s, s.channel.QueueBind(queue, key, "X", false, nil))
}

func (s *station) configure(address string, keys ...string) {
	file, err := rules.Load(lab.Write(s, s.dir+"/rules.toml", fmt.Sprintf(`[send.s]
		url = "amqp://%s/%s"
		exchange = "X"
		inbox = "inbox"
		archive = "."
		sender = "57816"
		centre = "BEGY"
		%s
		type = [
			{ match = '.*_OTHER.*', code = "B" },
			{ match = '.*_FRESH.*', code = "A", max_age = "72h" },
			{ match = '(Z_(AGME|SURF|RADR|NAFP)|A)_.*', code = "A", backup_code = "A2" },
		]`, address, s.vhost, strings.Join(keys, "\n")), 0o644))
	lab.Must(s, err)
	s.Job = Job{Sender: file.Senders[0], Log: file.Log, Zone: time.FixedZone("", 8*3600)}
}

func named(free string) string { return "Z_AGME_I_53505_20200410081100_O_" + free }

// drop puts a file into the inbox, finished long ago.
func (s *station) drop(name, text string) {
	path := lab.Write(s, s.dir+"/inbox/.next", text, 0o644)
	s.age(path, time.Hour)
	lab.Must(s, os.Rename(path, filepath.Join(s.Inbox, name)))
	s.dropped[name] = text
}

func (s *station) age(path string, age time.Duration) {
	lab.Must(s, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
}

func (s *station) dropMany(n int) {
	for range n {
		s.drop(named(fmt.Sprintf("%06d.xml", len(s.dropped))), fmt.Sprintf("<n>%d</n>", len(s.dropped)))
	}
}

func (s *station) send() {
	s.Helper()
	lab.Must(s, s.Send(s.Context()))
}

func wantError(tb testing.TB, err error, want string) {
	tb.Helper()
	if err == nil || !strings.Contains(text.OneLine(err), want) {
		tb.Fatalf("got the error %v, want %q", err, want)
	}
}

func equal[T any](tb testing.TB, got, want T) {
	tb.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		tb.Fatalf("-want +got:\n%.3000s", diff)
	}
}

// background runs a job as a watcher until the test ends.
func (s *station) background(run func(Job, context.Context) error) {
	job, done := s.Job, make(chan error)
	job.Watch = true
	go func() { done <- run(job, s.Context()) }()
	s.Cleanup(func() { lab.Must(s, <-done) })
}

func (s *station) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.Context(), program, args...)
	cmd.Dir = s.dir
	return cmd
}

func (s *station) names(in folder) []string {
	names, _ := list(in.of(s.Sender))
	return names
}

// holds checks the number of files in every folder.
func (s *station) holds(want Counts) {
	s.Helper()
	got, err := s.count()
	lab.Must(s, err)
	equal(s, got, want)
}

func (s *station) waitForSent(n int) {
	s.Helper()
	lab.Eventually(s, patience, fmt.Sprint(n, " files in sendback/"), func() bool { return len(s.names(sendback)) >= n })
}

func (s *station) logged(kind journal.Kind) (events []journal.Event) {
	text, _ := os.ReadFile(s.Job.Log)
	for line := range bytes.Lines(text) {
		var event journal.Event
		if json.Unmarshal(line, &event) == nil && event.Event == kind {
			events = append(events, event)
		}
	}
	return events
}

func (s *station) waitForFailure(text string) {
	s.Helper()
	lab.Eventually(s, patience, "the log to say "+text, func() bool { return strings.Contains(fmt.Sprint(s.logged(SendFailed)), text) })
}

func (s *station) depth(queue string) int {
	state, err := s.channel.QueueDeclarePassive(queue, true, false, false, false, nil)
	lab.Must(s, err)
	return state.Messages
}

// messages empties a queue.
func (s *station) messages(queue string) []amqp.Delivery {
	all := make([]amqp.Delivery, s.depth(queue))
	deliveries, err := s.channel.Consume(queue, "test", true, false, false, false, nil)
	lab.Must(s, err)
	for i := range all {
		all[i] = <-deliveries
	}
	lab.Must(s, s.channel.Cancel("test", false))
	return all
}

// nothingLost checks that every file dropped is in the queues, whole and with one id, and
// once in sendback/ with a line in the log.
func (s *station) nothingLost(queues ...string) {
	s.Helper()
	got, ids, lines := map[string]string{}, map[string]bool{}, map[string]bool{}
	for _, queue := range queues {
		for _, d := range s.messages(queue) {
			name, data, err := decode(s.Sender, &d)
			lab.Must(s, err)
			got[name], ids[d.MessageId] = string(data), true
		}
	}
	for _, event := range s.logged(Sent) {
		lines[event.File] = true
	}
	equal(s, got, s.dropped)
	equal(s, []int{len(ids), len(lines)}, []int{len(got), len(got)})
	equal(s, contents(s, sendback.of(s.Sender)), s.dropped)
	equal(s, len(s.names(inbox))+len(s.names(sending)), 0)
}

func contents(tb testing.TB, dir string) map[string]string {
	all := map[string]string{}
	lab.Must(tb, each(dir, func(name string) {
		data, err := os.ReadFile(filepath.Join(dir, name))
		lab.Must(tb, err)
		all[name] = string(data)
	}))
	return all
}

// proxy stands between a sender and a broker. With no broker it hangs up on everyone.
type proxy struct {
	address string
	limit   atomic.Int64 // bytes that a connection may send before it fails; zero is no limit
	silent  atomic.Bool  // it fails by passing nothing more, not by closing
	halt    atomic.Int64 // it fails only by passing nothing for so many nanoseconds
	faults  atomic.Int64
	rate    atomic.Int64 // bytes a second that it passes on to the broker; zero is no limit
	deaf    atomic.Bool  // the broker's confirms do not come back, though its heartbeats do
}

func newProxy(tb testing.TB, broker string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	lab.Must(tb, err)
	tb.Cleanup(func() { _ = listener.Close() })
	p := &proxy{address: listener.Addr().String()}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.serve(tb.Context(), client, broker)
		}
	}()
	return p
}

func (p *proxy) passBack(client, server net.Conn) {
	const headSize, basicAck = 7, "\x00\x3c\x00\x50"
	for {
		var frame bytes.Buffer
		if _, err := io.CopyN(&frame, server, headSize); err != nil {
			return
		}
		_, _ = io.CopyN(&frame, server, int64(binary.BigEndian.Uint32(frame.Bytes()[3:]))+1)
		if !p.deaf.Load() || !bytes.HasPrefix(frame.Bytes()[headSize:], []byte(basicAck)) {
			_, _ = frame.WriteTo(client)
		}
	}
}

func (p *proxy) serve(ctx context.Context, client net.Conn, broker string) {
	defer client.Close()
	if broker == "" {
		return
	}
	server, err := net.Dial("tcp", broker)
	if err != nil {
		return
	}
	defer server.Close()
	go p.passBack(client, server)
	for rate := p.rate.Load(); rate > 0; time.Sleep(100 * time.Millisecond) {
		piece := make([]byte, rate/10)
		n, err := client.Read(piece)
		if err != nil {
			return
		}
		_, _ = server.Write(piece[:n])
	}
	if limit := p.limit.Load(); limit == 0 {
		_, _ = io.Copy(server, client)
	} else if _, err := io.CopyN(server, client, limit); err == nil {
		p.faults.Add(1)
		if halt := p.halt.Load(); halt > 0 {
			time.Sleep(time.Duration(halt))
			_, _ = io.Copy(server, client)
		} else if p.silent.Load() {
			_ = server.Close()
			<-ctx.Done()
		}
	}
}

func timed(tb testing.TB, cmd *exec.Cmd) float64 {
	start := time.Now()
	if out, err := cmd.CombinedOutput(); err != nil {
		tb.Fatalf("%v\n%s", err, out)
	}
	return time.Since(start).Seconds()
}
