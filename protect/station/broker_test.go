//go:build unix

package station

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"protect/protect/testkit/lab"
)

// world is what the tests on real brokers share.
type world struct {
	*lab.Rabbit
	national *lab.Rabbit
	binary   string
	tls, ca  string // the first broker's TLS port, and the file that vouches for it
}

func TestOnBrokers(t *testing.T) {
	const limit = "max_message_size = 16777216" // the default from RabbitMQ 4
	const fresh = "collect_statistics_interval = 500"
	w := world{binary: lab.Build(t), national: lab.StartRabbit(t, fresh)}
	w.tls, w.ca = fmt.Sprint("127.0.0.1:", lab.Port(t)), certificate(t)
	w.Rabbit = lab.StartRabbit(t, limit, fresh, "listeners.ssl.1 = "+w.tls, "ssl_options.certfile = "+w.ca, "ssl_options.keyfile = "+w.ca)
	var running sync.WaitGroup // not t.Parallel: these mostly wait, and it would run only a few at a time
	start := func(name string, test func(*testing.T)) { running.Go(func() { t.Run(name, test) }) }
	running.Go(func() { // these disturb the second broker
		t.Run("chain", w.chain)
		t.Run("memory alarm", w.memoryAlarm)
		t.Run("broker restart", w.brokerRestart)
	})
	start("message", w.message)
	start("TLS", w.overTLS)
	start("duplicates", w.duplicates)
	start("resend", w.resend)
	start("keep", w.keep)
	start("status", w.status)
	start("kill -9", w.killed)
	start("clean stop", w.cleanStop)
	start("connection cut", w.connectionCut)
	start("connection dropped", w.connectionDropped)
	start("file that breaks the connection", w.fileBreaksConnection)
	start("missing exchange", w.missingExchange)
	start("no binding", w.noBinding)
	start("forbidden routing key", w.forbiddenKey)
	start("full queue", w.fullQueue)
	start("wrong password", w.wrongPassword)
	start("13 MiB", w.tooLarge)
	start("full disk", w.fullDisk)
	start("writer pauses", w.writerPauses)
	start("rewritten in flight", w.rewrittenInFlight)
	start("two senders", w.twoSenders)
	start("flood", w.flood)
	start("receive repeats", w.receiveRepeats)
	start("receive poison", w.receivePoison)
	start("receive killed", w.receiveKilled)
	start("receive on a full disk", w.receiveFullDisk)
	start("receive outlives its queue", w.receiveOutlivesQueue)
	running.Wait()
}

// certificate writes a certificate for 127.0.0.1, and its key, into one file.
func certificate(t *testing.T) string {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	lab.Must(t, err)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	return lab.Write(t, t.TempDir()+"/broker.pem", string(text), 0o600)
}

func (w world) overTLS(t *testing.T) {
	s := newStation(t, w.Rabbit)
	s.URL = "amqps://" + w.tls
	s.dropMany(3)
	wantError(t, s.Send(t.Context()), "certificate signed by unknown authority")
	s.Login.CAFile = w.ca
	s.send()
	s.nothingLost("Q")
}

// chain uses the shovel that examples/station ships, with the addresses of this test.
func (w world) chain(t *testing.T) {
	const forward, arrived = "AGME_TO_NATIONAL", "AGME_FROM_BEGY"
	province, national := newStation(t, w.Rabbit), newStation(t, w.national)
	province.bind(forward, "A", nil)
	national.bind(arrived, "unused", nil)
	shovel, err := os.ReadFile(filepath.Join(lab.Root(), "examples/station/shovel.json"))
	lab.Must(t, err)
	w.API("PUT", "parameters/shovel/"+province.vhost+"/national", `{"value":`+strings.NewReplacer(
		`"amqp://"`, `"amqp:///`+province.vhost+`"`, "province:PASSWORD@national:5672", "guest:guest@"+w.national.AMQP+"/"+national.vhost,
	).Replace(string(shovel))+"}")

	sender := province.command(w.binary, "send", "--watch")
	receiver := national.command(w.binary, "receive", "s", "--queue", arrived, "--into", "out", "--watch")
	lab.Must(t, sender.Start())
	lab.Must(t, receiver.Start())
	province.drop(named("MAT.xml"), "<?xml version='1.0' encoding='GBK'?>\r\n<a>\xc6\xf8\xce\xc2</a>\r\n")
	province.drop(named("MAT.bin"), noise(100_000))
	lab.Eventually(t, patience, "the files", func() bool { names, _ := list(national.dir + "/out"); return len(names) == 2 })
	equal(t, contents(t, national.dir+"/out"), province.dropped)

	lab.Write(t, national.dir+"/watchdog.toml", fmt.Sprintf(`
		broker.province = { url = %q, vhost = %q }
		broker.national = { url = %q, vhost = %q }
		[[rule]]
		queue = %q
		broker = "national"
		upstream = { broker = "province", queue = %q }
		forward_within = "6s"`, w.URL, province.vhost, w.national.URL, national.vhost, arrived, forward), 0o644)
	unforwarded := func() bool {
		province.dropMany(1)
		time.Sleep(500 * time.Millisecond)
		out, err := national.command(w.binary, "run", "--rules", "watchdog.toml").CombinedOutput()
		if err != nil {
			t.Fatalf("protect run: %v\n%s", err, out)
		}
		return strings.Contains(string(out), "unforwarded")
	}
	for start := time.Now(); time.Since(start) < 8*time.Second; {
		equal(t, unforwarded(), false)
	}
	w.API("DELETE", "parameters/shovel/"+province.vhost+"/national", "")
	lab.Eventually(t, patience, "the watchdog to report unforwarded", unforwarded)
}
