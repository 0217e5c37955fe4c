//go:build unix

package station

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"sync"
	"testing"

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
	start("open file", w.openFile)
	start("open file of another user", w.unseenWriter)
	start("order after an outage", w.orderAfterOutage)
	start("order after a refusal", w.orderAfterRefusal)
	start("edit and retry", w.editAndRetry)
	start("resend expired", w.resendExpired)
	start("pass beside a watcher", w.passBesideWatcher)
	start("slow link", w.slowLink)
	start("halting link", w.haltingLink)
	start("no confirm", w.noConfirm)
	start("receive out of order", w.receiveOutOfOrder)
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
