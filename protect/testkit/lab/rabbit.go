package lab

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Rabbit is a real RabbitMQ node with the management and shovel plugins, and the user
// guest. It is Debian's, or the installation whose prefix is in PROTECT_TEST_RABBITMQ.
type Rabbit struct {
	URL     string // the management API
	AMQP    string // host:port
	MQTT    string // host:port, with the plugin rabbitmq_mqtt
	Metrics string // the metrics port's URL, with the plugin rabbitmq_prometheus
	Node    string
	Version string

	tb   testing.TB
	dir  string
	sbin string
	env  []string
	kill func()
}

// StartRabbit starts a node with extra lines for rabbitmq.conf, which 3.6 does not have.
func StartRabbit(tb testing.TB, conf ...string) *Rabbit {
	tb.Helper()
	return StartCluster(tb, 1, conf...)[0]
}

// StartCluster starts nodes that form one cluster.
func StartCluster(tb testing.TB, size int, conf ...string) []*Rabbit {
	tb.Helper()
	return StartClusterWith(tb, size, RabbitOptions{Conf: conf})
}

// RabbitOptions change a node from the defaults.
type RabbitOptions struct {
	Plugins []string // besides management and shovel
	Conf    []string // lines for rabbitmq.conf
}

// StartClusterWith is StartCluster with options.
func StartClusterWith(tb testing.TB, size int, options RabbitOptions) []*Rabbit {
	tb.Helper()
	sbin, epmd, path := "/usr/lib/rabbitmq/bin", "epmd", os.Getenv("PATH")
	if prefix := os.Getenv("PROTECT_TEST_RABBITMQ"); prefix != "" {
		sbin, epmd = filepath.Join(prefix, "lib/rabbitmq/sbin"), filepath.Join(prefix, "bin/epmd")
		path = filepath.Join(prefix, "bin") + ":" + path
	}
	Need(tb, filepath.Join(sbin, "rabbitmq-server"), "rabbitmq-server")
	home, epmdPort := tb.TempDir(), strconv.Itoa(Port(tb))
	shared := []string{"PATH=" + path, "HOME=" + home, "ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT=" + epmdPort}
	Daemon(tb, filepath.Join(home, "epmd.out"), shared, epmd)
	Eventually(tb, time.Minute, "epmd", func() bool { return Listening("127.0.0.1:" + epmdPort) })

	nodes := make([]*Rabbit, size)
	for i := range nodes {
		r := &Rabbit{tb: tb, sbin: sbin, dir: filepath.Join(home, strconv.Itoa(i)), Node: fmt.Sprintf("lab%d@localhost", i)}
		nodes[i] = r
		r.configure(shared, options)
		r.Start()
		if i > 0 {
			r.Ctl("stop_app")
			r.Ctl("join_cluster", nodes[0].Node)
			r.Ctl("start_app")
		}
	}
	return nodes
}

// Listening reports whether something accepts connections at address.
func Listening(address string) bool {
	conn, err := net.DialTimeout("tcp", address, time.Second)
	return err == nil && conn.Close() == nil
}

func (r *Rabbit) configure(shared []string, options RabbitOptions) {
	httpPort, amqpPort := Port(r.tb), Port(r.tb)
	r.URL, r.AMQP = fmt.Sprintf("http://127.0.0.1:%d", httpPort), fmt.Sprintf("127.0.0.1:%d", amqpPort)
	plugins := append([]string{"rabbitmq_management", "rabbitmq_shovel"}, options.Plugins...)
	Write(r.tb, r.dir+"/plugins", "["+strings.Join(plugins, ",")+"].", 0o644)
	conf := slices.Clone(options.Conf)
	if slices.Contains(plugins, "rabbitmq_mqtt") {
		r.MQTT = fmt.Sprintf("127.0.0.1:%d", Port(r.tb))
		conf = append(conf, "mqtt.listeners.tcp.1 = "+r.MQTT)
	}
	if slices.Contains(plugins, "rabbitmq_prometheus") {
		port := Port(r.tb)
		r.Metrics = fmt.Sprintf("http://127.0.0.1:%d", port)
		conf = append(conf, "prometheus.tcp.ip = 127.0.0.1", fmt.Sprint("prometheus.tcp.port = ", port))
	}
	if old, _ := filepath.Glob(r.sbin + "/../plugins/rabbitmq_management-3.6.*"); len(old) > 0 {
		if len(conf) > 0 {
			r.tb.Skip("RabbitMQ 3.6 has no rabbitmq.conf")
		}
		Write(r.tb, r.dir+"/rabbitmq.config", fmt.Sprintf(`[{rabbit, [{tcp_listeners, [{"127.0.0.1", %d}]}]},
			{rabbitmq_management, [{listener, [{ip, "127.0.0.1"}, {port, %d}]}]}].`, amqpPort, httpPort), 0o644)
	} else {
		Write(r.tb, r.dir+"/rabbitmq.conf", fmt.Sprintf("listeners.tcp.1 = %s\nmanagement.tcp.ip = 127.0.0.1\nmanagement.tcp.port = %d\n%s\n",
			r.AMQP, httpPort, strings.Join(conf, "\n")), 0o644)
	}
	for _, line := range conf {
		if prefix, ok := strings.CutPrefix(line, "management.path_prefix = "); ok {
			r.URL += prefix
		}
	}
	const loopback = "-kernel inet_dist_use_interface {127,0,0,1}"
	r.env = append([]string{
		"RABBITMQ_NODENAME=" + r.Node, fmt.Sprint("RABBITMQ_DIST_PORT=", Port(r.tb)),
		"RABBITMQ_CONFIG_FILE=" + r.dir + "/rabbitmq", "RABBITMQ_ENABLED_PLUGINS_FILE=" + r.dir + "/plugins",
		"RABBITMQ_MNESIA_BASE=" + r.dir + "/data", "RABBITMQ_LOG_BASE=" + r.dir + "/log",
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+sbwt none " + loopback, "RABBITMQ_CTL_ERL_ARGS=" + loopback,
	}, shared...)
}

// Start starts the node again after Stop or Kill, with its data and ports.
func (r *Rabbit) Start() {
	r.tb.Helper()
	r.kill = Daemon(r.tb, r.dir+"/out", r.env, r.sbin+"/rabbitmq-server")
	Eventually(r.tb, 3*time.Minute, "RabbitMQ to start", func() bool {
		if _, err := os.Stat(r.dir + "/erl_crash.dump"); err == nil {
			out, _ := os.ReadFile(r.dir + "/out")
			r.tb.Fatalf("RabbitMQ crashed:\n%s", out)
		}
		var overview struct {
			Version string `json:"rabbitmq_version"`
		}
		reply, err := r.request(http.MethodGet, "overview", "")
		if err != nil || json.Unmarshal(reply, &overview) != nil {
			return false
		}
		r.Version = overview.Version
		isShut := func(address string) bool { return address != "" && !Listening(address) }
		return !slices.ContainsFunc([]string{r.AMQP, r.MQTT, strings.TrimPrefix(r.Metrics, "http://")}, isShut)
	})
}

// Stop shuts the node down cleanly.
func (r *Rabbit) Stop() {
	r.tb.Helper()
	r.Ctl("stop_app")
	r.kill()
}

// Kill ends the node as a power cut would.
func (r *Rabbit) Kill() { r.kill() }

// ProcessorTime is how much the node has used since it started, to 10 ms. It needs Linux.
func (r *Rabbit) ProcessorTime() (used time.Duration) {
	r.tb.Helper()
	pid, err := os.ReadFile(filepath.Join(r.dir, "data", r.Node+".pid"))
	Must(r.tb, err)
	stat, err := os.ReadFile("/proc/" + strings.TrimSpace(string(pid)) + "/stat")
	Must(r.tb, err)
	for _, field := range strings.Fields(string(stat))[13:15] { // as a user, and in the kernel
		ticks, err := strconv.Atoi(field)
		Must(r.tb, err)
		used += time.Duration(ticks) * 10 * time.Millisecond
	}
	return used
}

// Ctl runs rabbitmqctl.
func (r *Rabbit) Ctl(args ...string) {
	r.tb.Helper()
	cmd := exec.Command(r.sbin+"/rabbitmqctl", args...)
	cmd.Dir, cmd.Env = r.dir, append(os.Environ(), r.env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		r.tb.Fatalf("rabbitmqctl %v: %v\n%s", args, err, out)
	}
}

// CtlEnv is the environment in which a script's rabbitmqctl reaches this node.
func (r *Rabbit) CtlEnv() []string {
	env := append(os.Environ(), r.env...)
	for _, entry := range r.env {
		if path, isPath := strings.CutPrefix(entry, "PATH="); isPath {
			env = append(env, "PATH="+r.sbin+":"+path)
		}
	}
	return env
}

// API makes a request below /api/ as guest and returns the reply, which must be a success.
func (r *Rabbit) API(method, path, body string) []byte {
	r.tb.Helper()
	reply, err := r.request(method, path, body)
	Must(r.tb, err)
	return reply
}

func (r *Rabbit) request(method, path, body string) ([]byte, error) {
	request, err := http.NewRequest(method, r.URL+"/api/"+path, bytes.NewBufferString(body))
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth("guest", "guest")
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode >= 300 {
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, reply)
	}
	return reply, err
}

// Channel opens a channel on a new connection that comes from the loopback address from,
// so that consumers can seem to be on different servers.
func (r *Rabbit) Channel(from, vhost string) *amqp.Channel {
	r.tb.Helper()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}
	conn, err := amqp.DialConfig("amqp://guest:guest@"+r.AMQP, amqp.Config{Vhost: vhost, Dial: dialer.Dial})
	Must(r.tb, err)
	r.tb.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) })
	channel, err := conn.Channel()
	Must(r.tb, err)
	return channel
}
