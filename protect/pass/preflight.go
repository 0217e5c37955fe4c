package pass

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"protect/protect/decide"
	"protect/protect/remote"
	"protect/protect/rules"
	"protect/protect/text"
)

// Grade is how a part of the pre-flight check went.
type Grade string

// The grades. Only Failed means that a pass could not do its job.
const (
	Works   Grade = "ok"
	Doubted Grade = "warning"
	Failed  Grade = "FAILED"
)

// Trial is one result of the pre-flight check.
type Trial struct {
	Grade   Grade
	Subject string
	Text    string
	Details []string
}

func trial(subject string, err error, works string) Trial {
	if err != nil {
		return Trial{Grade: Failed, Subject: subject, Text: strings.Join(append([]string{err.Error()}, text.Hints(err)...), "\nhint: ")}
	}
	return Trial{Grade: Works, Subject: subject, Text: works}
}

// Preflight tries all that a pass depends on. It restarts nothing, sends no alert and leaves no file.
func Preflight(ctx context.Context, file *rules.File, progress func(string)) []Trial {
	_, damaged := ReadState(file)
	trials := []Trial{
		trial("state", cmp.Or(canCreate(file.State), damaged, canWrite(file.State+".lock")), file.State),
		trial("log", canWrite(file.Log), file.Log),
	}
	for _, n := range file.Notifiers {
		trials = append(trials, trial("notify."+n.Name, canNotify(n), "ready; nothing was sent"))
	}
	progress("reading " + text.Count(len(file.Brokers), "broker"))
	snapshots, ofBrokers := tryBrokers(ctx, file)
	reports := decide.Pass(file, &decide.Memory{}, snapshots, time.Now()).Reports
	return slices.Concat(trials, ofBrokers, tryQueues(file, snapshots, reports), tryServers(ctx, file, reports, progress))
}

func canCreate(path string) error {
	probe, err := os.CreateTemp(filepath.Dir(path), ".protect-*")
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot write in %s: %w", filepath.Dir(path), failure.Err)
	} else if err != nil {
		return err
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

func canWrite(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return canCreate(path)
	} else if err != nil {
		return err
	}
	return file.Close()
}

func canNotify(n *rules.Notifier) error {
	switch n.Kind {
	case rules.TextfileNotifier:
		return canCreate(n.Textfile)
	case rules.CommandNotifier:
		_, err := exec.LookPath(n.Command[0])
		return err
	case rules.WebhookNotifier:
		address, err := n.Webhook.Read()
		return cmp.Or(err, rules.CheckWebhook(address))
	}
	return nil
}

// tryServers checks each program once, and logs in also where a match has no queue yet.
func tryServers(ctx context.Context, file *rules.File, reports []*decide.Report, progress func(string)) []Trial {
	jobs, lines := programJobs(file, reports)
	programs := len(jobs)
	servers := map[string]*serverTrial{}
	for _, job := range jobs {
		servers[job.Server] = &serverTrial{}
	}
	for _, r := range file.Rules {
		for _, server := range r.Servers {
			if r.Enabled && servers[server] == nil {
				servers[server] = &serverTrial{}
				jobs = append(jobs, remote.Job{Server: server, Command: "true"})
				lines = append(lines, r.Line)
			}
		}
	}
	progress("logging in to " + text.Count(len(servers), "server"))
	shown := time.Now()
	checks := remote.Probe(ctx, SSHConfig(file), jobs, func(done int) {
		if time.Since(shown) > 100*time.Millisecond {
			progress(fmt.Sprintf("checked %d of %d programs on %s", done, len(jobs), text.Count(len(servers), "server")))
			shown = time.Now()
		}
	})
	for i, check := range checks {
		server := servers[jobs[i].Server]
		server.programs++
		switch {
		case errors.Is(check.Err, remote.ErrUnreachable):
			server.noLogin = check.Err
		case check.Err != nil:
			server.failures = append(server.failures, fmt.Sprintf("line %d: %s", lines[i], text.OneLine(check.Err)))
		case i >= programs:
			server.finding = loginOnly
		case check.Partial:
			server.finding = partlyChecked
		}
	}
	return serverTrials(servers)
}

// programJobs returns a job for each program, and the line of its rule.
func programJobs(file *rules.File, reports []*decide.Report) (jobs []remote.Job, lines []int) {
	seen := map[string]bool{}
	for _, report := range reports {
		for _, p := range file.Programs(report.Watch) {
			if id := file.Identity(p); !seen[id] {
				seen[id] = true
				jobs = append(jobs, JobOf(p))
				lines = append(lines, report.Line)
			}
		}
	}
	return jobs, lines
}

// What can be said of a server where no fault was found.
const (
	allCanStart   = "every program can start"
	partlyChecked = "commands are only partly checked, and show no fault"
	loginOnly     = "there is no program to check yet, and the login works"
)

// serverTrial is what the checks of one server's programs came to.
type serverTrial struct {
	programs int
	noLogin  error
	failures []string
	finding  string // empty for allCanStart
}

func serverTrials(servers map[string]*serverTrial) []Trial {
	var good, bad []Trial
	byFinding := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		switch server := servers[name]; {
		case server.noLogin != nil:
			bad = append(bad, trial(name, server.noLogin, ""))
		case server.failures != nil:
			summary := fmt.Sprintf("%d of %s cannot start", len(server.failures), text.Count(server.programs, "program"))
			bad = append(bad, Trial{Failed, name, summary, slices.Compact(server.failures)})
		default:
			finding := cmp.Or(server.finding, allCanStart)
			byFinding[finding] = append(byFinding[finding], name)
		}
	}
	for _, finding := range []string{allCanStart, partlyChecked, loginOnly} {
		if names := byFinding[finding]; names != nil {
			summary := fmt.Sprintf("%s on %d of %d: %s", finding, len(names), len(servers), strings.Join(names, ", "))
			good = append(good, Trial{Grade: Works, Subject: "servers", Text: summary})
		}
	}
	return append(good, bad...)
}
