//go:build unix

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"

	"protect/protect/testkit/lab"
)

// The addresses from which the consumers of two servers connect, and those of somebody else.
const serverA, serverB, stranger = "127.0.0.2", "127.0.0.3", "127.0.0.9"

// stage is a broker that speaks AMQP 0-9-1, AMQP 1.0 and MQTT, and two servers.
type stage struct {
	rabbit *lab.Rabbit
	sshd   *lab.SSHD
}

func startStage(t *testing.T, conf ...string) stage {
	return startStageWith(t, lab.RabbitOptions{Plugins: []string{"rabbitmq_amqp1_0", "rabbitmq_mqtt"}, Conf: conf})
}

func startStageWith(t *testing.T, options lab.RabbitOptions) stage {
	st := stage{lab.StartClusterWith(t, 1, metricsOptions(options))[0], lab.StartSSHD(t, serverA, serverB)}
	t.Log("RabbitMQ", st.rabbit.Version)
	return st
}

// brokerTable is the one place that tells protect how to read a stage's broker. The url is the
// broker's own, or that of a proxy in front of it.
func (st stage) brokerTable(url, vhost string) string {
	table := fmt.Sprintf("[broker.main]\nurl = %q\nvhost = %q\n", url, vhost)
	if st.rabbit.Metrics != "" {
		table += fmt.Sprintf("metrics = %q\n", st.rabbit.Metrics)
	}
	return table
}

// servers returns the key that gives a rule both servers.
func (st stage) servers() string {
	return fmt.Sprintf("servers = [%q, %q]\n", st.sshd.Server(serverA), st.sshd.Server(serverB))
}

// proxy stands in front of the management API, and passes on the requests that admit lets through.
func (st stage) proxy(t *testing.T, admit func() bool) (address string) {
	target, err := url.Parse(st.rabbit.URL)
	lab.Must(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if admit() {
			forward.ServeHTTP(w, r)
		} else {
			http.Error(w, "<html>", http.StatusBadGateway)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// relay returns an address that leads to target. The target sees the connections come from the
// server, so a client seems to run there without any setting of its own.
func relay(t *testing.T, server, target string) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	lab.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(server)}}
	join := func(client net.Conn) {
		defer client.Close()
		broker, err := dialer.Dial("tcp", target)
		if err != nil {
			return
		}
		go func() {
			_, _ = io.Copy(broker, client)
			_ = broker.Close()
		}()
		_, _ = io.Copy(client, broker)
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go join(client)
		}
	}()
	return listener.Addr().String()
}

// sideBySide runs all the cases at once, since nearly all their time is waiting. t.Parallel would
// run only as many as there are processors.
func (st stage) sideBySide(t *testing.T, cases map[string]func(*trial)) {
	var running sync.WaitGroup
	for name, play := range cases {
		running.Add(1)
		go func() {
			defer running.Done()
			t.Run(name, func(t *testing.T) { play(st.newTrial(t, name)) })
		}()
	}
	running.Wait()
}

func atLeast(version, least string) bool {
	var major, minor, wantMajor, wantMinor int
	_, _ = fmt.Sscanf(version, "%d.%d", &major, &minor)
	_, _ = fmt.Sscanf(least, "%d.%d", &wantMajor, &wantMinor)
	return major*100+minor >= wantMajor*100+wantMinor
}
