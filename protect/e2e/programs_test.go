//go:build unix

package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"protect/protect/testkit/lab"
)

// Debian installs the client libraries for this Python only.
const python = "/usr/bin/python3"

var clientsDir = filepath.Join(lab.Root(), "testdata", "clients")

// program is a client in a process of its own. It ends with its trial.
type program struct {
	tr *trial
	// Its files: base.out has its output, base.pid its process id, and base.hang makes it hang.
	base string
	stop func()
}

func (tr *trial) newProgram(kind string) *program {
	out, err := os.CreateTemp(tr.dir, kind+"-*.out")
	lab.Must(tr, err)
	lab.Must(tr, out.Close())
	return &program{tr: tr, base: strings.TrimSuffix(out.Name(), ".out")}
}

// start runs a command and, as a service manager would, runs it again whenever it ends.
func (p *program) start(env []string, command ...string) *program {
	const manager = `while :; do "$@" & echo $! >"$0.pid"; wait; sleep 1; done`
	env = append(env, "PYTHONPATH="+clientsDir, "PYTHONDONTWRITEBYTECODE=1")
	p.stop = lab.Daemon(p.tr, p.base+".out", env, append([]string{"sh", "-c", manager, p.base}, command...)...)
	return p
}

// hang makes the program's current and later jobs never end.
func (p *program) hang() { lab.Write(p.tr, p.base+".hang", "", 0o644) }

// freeze stops the whole process, and its heartbeats with it.
func (p *program) freeze() {
	pid, err := strconv.Atoi(strings.TrimSpace(readFile(p.base + ".pid")))
	lab.Must(p.tr, err)
	lab.Must(p.tr, syscall.Kill(pid, syscall.SIGSTOP))
}

// restartCommand returns a rule's command that kills the program and cures its hang.
func (p *program) restartCommand() string {
	return fmt.Sprintf(`pid=$(cat %q); kill -9 $(pgrep -P $pid) $pid; rm -f %q`, p.base+".pid", p.base+".hang")
}

func (tr *trial) needPython(module, debianPackage string) {
	find := fmt.Sprintf("import importlib.util, sys; sys.exit(not importlib.util.find_spec(%q))", module)
	if exec.Command(lab.Need(tr, python, "python3"), "-c", find).Run() != nil {
		lab.Skip(tr, module+" is not installed: sudo apt-get install "+debianPackage)
	}
}

// amqpURL returns the trial's vhost as a client on the server reaches it.
func (tr *trial) amqpURL(server string) string {
	return "amqp://guest:guest@" + relay(tr.T, server, tr.rabbit.AMQP) + "/" + tr.vhost
}

// pika starts pika_worker.py with a habit and its options.
func (tr *trial) pika(server string, queue *actor, habit string) *program {
	return tr.pikaAt(tr.amqpURL(server), queue, habit)
}

func (tr *trial) pikaAt(url string, queue *actor, habit string) *program {
	tr.needPython("pika", "python3-pika")
	p := tr.newProgram("pika")
	command := []string{python, "-m", "pika_worker", url, queue.name, "--hang-on", p.base + ".hang"}
	return p.start(nil, append(command, strings.Fields(habit)...)...)
}

// celery starts a worker with more options. It has two processes whatever the number of processors.
func (tr *trial) celery(server, options string, env ...string) *program {
	tr.needPython("celery", "python3-celery")
	p := tr.newProgram("celery")
	env = append(env, "CELERY_BROKER_URL="+tr.amqpURL(server), "HANG_ON="+p.base+".hang")
	command := []string{python, "-m", "celery", "-A", "celery_tasks", "worker", "-c", "2", "-n", filepath.Base(p.base)}
	return p.start(env, append(command, strings.Fields(options)...)...)
}

// sendTasks has Celery send tasks, with the arguments of celery_tasks.py. Without --count it never stops.
func (tr *trial) sendTasks(arguments string) {
	tr.needPython("celery", "python3-celery")
	env := []string{"CELERY_BROKER_URL=" + tr.amqpURL("127.0.0.1")}
	command := []string{python, clientsDir + "/celery_tasks.py"}
	lab.Daemon(tr, tr.newProgram("sender").base+".out", env, append(command, strings.Fields(arguments)...)...)
}

// kombu starts a consumer that uses Celery's messaging library without Celery.
func (tr *trial) kombu(server string, queue *actor) *program {
	tr.needPython("kombu", "python3-kombu")
	p := tr.newProgram("kombu")
	return p.start(nil, python, "-m", "kombu_worker", tr.amqpURL(server), queue.name, p.base+".hang")
}

// proton starts an AMQP 1.0 consumer that takes a time for each message.
func (tr *trial) proton(server string, queue *actor, each time.Duration) {
	tr.needPython("proton", "python3-qpid-proton")
	address := "/amq/queue/" + queue.name
	if atLeast(tr.rabbit.Version, "4.0") {
		address = "/queues/" + queue.name
	}
	url := "amqp://guest:guest@" + relay(tr.T, server, tr.rabbit.AMQP)
	tr.newProgram("proton").start(nil, python, "-m", "proton_worker", url, tr.vhost, address, "--each", fmt.Sprint(each.Seconds()))
}

// mosquitto pipes a subscription into a shell loop that takes a time for each message. It returns
// the queue that the broker made for the subscription.
func (tr *trial) mosquitto(server string, each time.Duration) *actor {
	subscriber := lab.Need(tr, "mosquitto_sub", "mosquitto-clients")
	host, port, err := net.SplitHostPort(relay(tr.T, server, tr.rabbit.MQTT))
	lab.Must(tr, err)
	tr.newProgram("mosquitto").start(nil, "sh", "-c", `"$@" | while read -r _; do sleep "$0"; done`, fmt.Sprint(each.Seconds()),
		subscriber, "-h", host, "-p", port, "-u", tr.vhost+":guest", "-P", "guest", "-i", tr.vhost, "-c", "-q", "1", "-t", "readings")

	queue := newActor(tr.T, tr.rabbit, tr.vhost, "mqtt-subscription-"+tr.vhost+"qos1")
	queue.exchange, queue.key = "amq.topic", "readings"
	queue.body = []byte(strings.Repeat("x", 4096)) // so that a pipe has room for only a few
	lab.Eventually(tr, patience, "the subscription", func() bool {
		return strings.Contains(string(tr.rabbit.API("GET", "bindings/"+tr.vhost, "")), `"readings"`)
	})
	return queue
}
