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
	switch {
	case n.Textfile != "":
		return canCreate(n.Textfile)
	case len(n.Command) > 0:
		_, err := exec.LookPath(n.Command[0])
		return err
	case n.Webhook.IsSet():
		address, err := n.Webhook.Read()
		return cmp.Or(err, rules.CheckWebhook(address))
	}
	return nil
}

// tryServers checks each program once, and logs in also where a match has no queue yet.
func tryServers(ctx context.Context, file *rules.File, reports []*decide.Report, progress func(string)) (trials []Trial) {
	var jobs []remote.Job
	var lines []int
	seen, count := map[string]bool{}, map[string]int{}
	for _, report := range reports {
		for _, p := range file.Programs(report.Watch) {
			if id := file.Identity(p); !seen[id] {
				jobs, lines, seen[id] = append(jobs, jobOf(p)), append(lines, report.Line), true
				count[p.Server]++
			}
		}
	}
	for _, r := range file.Rules {
		for _, server := range r.Servers {
			if r.Enabled && count[server] == 0 {
				jobs, lines, count[server] = append(jobs, remote.Job{Server: server, Command: "true"}), append(lines, r.Line), 1
			}
		}
	}
	progress("logging in to " + text.Count(len(count), "server"))
	failures, noLogin, shown := map[string][]string{}, map[string]error{}, time.Now()
	for i, err := range remote.Probe(ctx, sshConfig(file), jobs, func(done int) {
		if time.Since(shown) > 100*time.Millisecond {
			progress(fmt.Sprintf("checked %d of %d programs on %s", done, len(jobs), text.Count(len(count), "server")))
			shown = time.Now()
		}
	}) {
		if server := jobs[i].Server; errors.Is(err, remote.ErrUnreachable) {
			noLogin[server] = err
		} else if err != nil {
			failures[server] = append(failures[server], fmt.Sprintf("line %d: %s", lines[i], text.OneLine(err)))
		}
	}
	var good []string
	for _, server := range slices.Sorted(maps.Keys(count)) {
		switch list := failures[server]; {
		case noLogin[server] != nil:
			trials = append(trials, trial(server, noLogin[server], ""))
		case list != nil:
			trials = append(trials, Trial{Failed, server, fmt.Sprintf("%d of %s cannot start", len(list), text.Count(count[server], "program")), slices.Compact(list)})
		default:
			good = append(good, server)
		}
	}
	if len(good) > 0 {
		trials = slices.Insert(trials, 0, Trial{Grade: Works, Subject: "servers", Text: fmt.Sprintf("every program can start on %d of %d: %s", len(good), len(count), strings.Join(good, ", "))})
	}
	return trials
}
