//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"protect/protect/journal"
	"protect/protect/testkit/lab"
)

const (
	// The broker's statistics move every 5 s. A trial makes a pass that often, and its `for` has
	// room for statistics that a busy machine delays.
	passEvery, trialFor = 5 * time.Second, 20 * time.Second

	// patience is how long a test waits for what must happen. Only a failing test uses it up.
	patience = 4 * time.Minute
)

// trial is one case on a stage. It has a vhost and rules files of its own, so that the cases
// neither see each other nor add up to an outage.
type trial struct {
	*testing.T
	stage
	vhost string
	url   string // where protect reads the broker
	dir   string // for the clients' output
	sites []*site
}

func (st stage) newTrial(t *testing.T, name string) *trial {
	vhost := regexp.MustCompile(`\W+`).ReplaceAllString(name, "-")
	st.rabbit.API("PUT", "vhosts/"+vhost, "{}")
	st.rabbit.API("PUT", "permissions/"+vhost+"/guest", `{"configure":".*","write":".*","read":".*"}`)
	tr := &trial{T: t, stage: st, vhost: vhost, url: st.rabbit.URL, dir: t.TempDir()}
	t.Cleanup(tr.showClients)
	return tr
}

// showClients prints the end of what the clients of a failed trial wrote.
func (tr *trial) showClients() {
	if !tr.Failed() {
		return
	}
	logs, _ := filepath.Glob(tr.dir + "/*.out")
	for _, log := range logs {
		if output := readFile(log); output != "" {
			tr.Logf("%s:\n%s", filepath.Base(log), output[max(0, len(output)-1000):])
		}
	}
}

func (tr *trial) queue(name string, args ...amqp.Table) *actor {
	return declare(tr.T, tr.rabbit, tr.vhost, name, args...)
}

// addSite starts a rules file with both servers as the default. Its log is shown if the trial
// fails, and with -v.
func (tr *trial) addSite(rules string) *site {
	s := newSite(tr.T, "%s%s[defaults]\n%s%s", tr.brokerTable(tr.url, tr.vhost), sshTable(tr.sshd), tr.servers(), rules)
	tr.Cleanup(func() { tr.Logf("%s\n%s", rules, s.read("rules.log")) })
	tr.sites = append(tr.sites, s)
	return s
}

// trialKeys are the defaults of a trial. A restart changes nothing, so that several sites can watch one queue.
var trialKeys = fmt.Sprintf("for = %q\ncooldown = %[1]q\ncommand = 'true'\n", trialFor)

// watchAll watches the whole vhost under one match, with more keys for the rule.
func (tr *trial) watchAll(keys ...string) *site {
	return tr.addSite(trialKeys + "[[rule]]\nmatch = '.*'\n" + strings.Join(keys, "\n"))
}

// watch watches a queue twice, by name and under a match, because the two read the broker differently.
func (tr *trial) watch(queue *actor, keys ...string) {
	tr.addSite(trialKeys + fmt.Sprintf("[[rule]]\nqueue = %q\n", queue.name) + strings.Join(keys, "\n"))
	tr.watchAll(keys...)
}

// pass runs protect once for each site, and waits until the next pass is due.
func (tr *trial) pass() {
	tr.Helper()
	for _, s := range tr.sites {
		// 1 is a broker that could not be read, which the log shows.
		if output, code := s.try("run"); code != 0 && code != 1 {
			tr.Fatalf("protect run: exit %d:\n%s", code, output)
		}
	}
	time.Sleep(passEvery)
}

// passFor makes as many passes as fit into a time on an idle machine.
func (tr *trial) passFor(duration time.Duration) {
	tr.Helper()
	for range duration / passEvery {
		tr.pass()
	}
}

// passUntil makes passes until every site is done.
func (tr *trial) passUntil(what string, done func(*site) bool) {
	tr.Helper()
	deadline := time.Now().Add(patience)
	for slices.ContainsFunc(tr.sites, func(s *site) bool { return !done(s) }) {
		if time.Now().After(deadline) {
			tr.Fatalf("waited %v for %s", patience, what)
		}
		tr.pass()
	}
}

// passUntilLogged makes passes until every site has logged an event.
func (tr *trial) passUntilLogged(kind journal.Kind) {
	tr.Helper()
	tr.passUntil(string(kind), func(s *site) bool { return len(s.logged(kind)) > 0 })
}

// skip lets time go by at once: the state says that its last pass was that much earlier.
func (tr *trial) skip(duration time.Duration) {
	for _, s := range tr.sites {
		var state map[string]json.RawMessage
		var wall time.Time
		lab.Must(tr, json.Unmarshal([]byte(s.read("rules.state.json")), &state))
		lab.Must(tr, json.Unmarshal(state["wall"], &wall))
		state["wall"] = fmt.Appendf(nil, "%q", wall.Add(-duration).Format(time.RFC3339))
		edited, err := json.Marshal(state)
		lab.Must(tr, err)
		s.write("rules.state.json", string(edited))
	}
}

// expectOnly checks that nothing was logged so far but backlogs, their ends, and the given kinds.
// A busy machine may also fail a reading.
func (tr *trial) expectOnly(allowed ...journal.Kind) {
	tr.Helper()
	allowed = append(allowed, journal.Backlog, journal.Resolved, journal.Unknown)
	for _, s := range tr.sites {
		for _, event := range s.logged() {
			if !slices.Contains(allowed, event.Event) {
				tr.Fatalf("%s of %s: %s", event.Event, event.Queue, event.Reason)
			}
		}
	}
}

// expectLeftAlone makes passes for well over `for`. They must judge every queue, and find no fault.
func (tr *trial) expectLeftAlone(allowed ...journal.Kind) {
	tr.Helper()
	tr.passFor(2*trialFor + passEvery)
	tr.expectOnly(allowed...)
	for _, s := range tr.sites {
		if output := s.until(" watched", "run", "--dry-run"); strings.Contains(output, " unknown") {
			tr.Errorf("not everything was judged:\n%s", output)
		}
	}
}

// expectRestart makes passes until the first restart, which must take just these servers, for this cause.
func (tr *trial) expectRestart(servers string, cause journal.Cause) {
	tr.Helper()
	tr.passUntilLogged(journal.Restart)
	for _, s := range tr.sites {
		first := s.rounds()[0]
		if got := serversOf(first); got != asNamed(servers) || first[0].Cause != cause {
			tr.Errorf("restarted %s for %q, want %s for %q", got, first[0].Cause, servers, cause)
		}
	}
}

// rounds returns the restarts, grouped by the pass that made them.
func (s *site) rounds() (rounds [][]journal.Event) {
	var last time.Time
	for _, restart := range s.logged(journal.Restart) {
		if restart.Time.Sub(last) >= passEvery {
			rounds = append(rounds, nil)
		}
		last = restart.Time
		rounds[len(rounds)-1] = append(rounds[len(rounds)-1], restart)
	}
	return rounds
}

// serversOf names the servers of restarts, such as "AB".
func serversOf(restarts []journal.Event) (servers string) {
	for _, restart := range restarts {
		if strings.HasPrefix(restart.Server, serverA) {
			servers += "A"
		} else {
			servers += "B"
		}
	}
	return servers
}
