package lint

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"protect/protect/decide"
	"protect/protect/pass"
	"protect/protect/remote"
	"protect/protect/rules"
	"protect/protect/text"
)

// tryServers checks each program once, and logs in also where a match has no queue yet.
func tryServers(s *subject) []Problem {
	jobs, lines := programJobs(s.File, s.brokers().reports)
	programs := len(jobs)
	servers := map[string]*serverTrial{}
	for _, job := range jobs {
		servers[job.Server] = &serverTrial{}
	}
	for _, r := range s.Rules {
		for _, server := range r.Servers {
			if r.Enabled && servers[server] == nil {
				servers[server] = &serverTrial{}
				jobs = append(jobs, remote.Job{Server: server, Command: "true"})
				lines = append(lines, r.Line)
			}
		}
	}
	s.progress("logging in to " + text.Count(len(servers), "server"))
	shown := time.Now()
	checks := remote.Probe(s.ctx, pass.SSHConfig(s.File), jobs, func(done int) {
		if time.Since(shown) > 100*time.Millisecond {
			s.progress(fmt.Sprintf("checked %d of %d programs on %s", done, len(jobs), text.Count(len(servers), "server")))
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
	return serverResults(servers)
}

// programJobs returns a job for each program, and the line of its rule.
func programJobs(file *rules.File, reports []*decide.Report) (jobs []remote.Job, lines []int) {
	seen := map[string]bool{}
	for _, report := range reports {
		for _, p := range file.Programs(report.Watch) {
			if id := file.Identity(p); !seen[id] {
				seen[id] = true
				jobs = append(jobs, pass.JobOf(p))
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

func serverResults(servers map[string]*serverTrial) []Problem {
	var good, bad []Problem
	byFinding := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		switch server := servers[name]; {
		case server.noLogin != nil:
			bad = append(bad, tried(name, server.noLogin, ""))
		case server.failures != nil:
			summary := fmt.Sprintf("%d of %s cannot start", len(server.failures), text.Count(server.programs, "program"))
			bad = append(bad, Problem{Severity: Error, Subject: name, Text: summary, Details: slices.Compact(server.failures)})
		default:
			finding := cmp.Or(server.finding, allCanStart)
			byFinding[finding] = append(byFinding[finding], name)
		}
	}
	for _, finding := range []string{allCanStart, partlyChecked, loginOnly} {
		if names := byFinding[finding]; names != nil {
			summary := fmt.Sprintf("%s on %d of %d: %s", finding, len(names), len(servers), strings.Join(names, ", "))
			good = append(good, Problem{Severity: Fine, Subject: "servers", Text: summary})
		}
	}
	return append(good, bad...)
}
