package starter

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"protect/protect/rabbit"
	"protect/protect/rules"
	"protect/protect/text"
)

const preamble = `# Rules for protect, written by "protect init". As they stand, they restart nothing.
#
# 1. Try them with "protect lint --live" and "protect list".
# 2. Let cron run "protect run --rules THIS_FILE" every minute. It alerts, and learns each queue's pace.
# 3. Fill in servers and command where a hung consumer is to be restarted. Only those rules log would_restart.
#    If each queue has its own program: match = 'jobs\.(?<kind>.+)', command = "systemctl restart ${kind}".
# 4. After some days, read "protect report". If each would_restart was right, delete restart = false.

# The state and the log are kept beside this file. With the deb or rpm package, use these two lines.
# state = "/var/lib/protect/state.json"
# log = "/var/log/protect/protect.log"
`

// treatment is the [group] of a role.
type treatment struct {
	group, noun, comment string
	keys                 []string
}

const (
	noServers = `servers = []`
	noSilence = `silent_after = "0s"`
	noLagging = `lagging_after = "0s"`
	noBacklog = `when = "false"`
	ifInUse   = `when = ".consumers > 0 and .messages > 10"`
)

var treatments = map[role]treatment{
	work: {noun: "queue"},
	temporary: {
		"temporary", "temporary queue",
		"They come and go with their clients. Only a client that is there and hangs raises an alert.",
		[]string{ifInUse, noLagging, noSilence, noServers},
	},
	deadLetter: {
		"dead_letters", "dead-letter queue",
		"Nobody consumes them, so what waits there is no stall, and no arrival is good news.",
		[]string{noBacklog, noLagging, noSilence, noServers, `# alerts.dead_letters = ".messages > 0"`},
	},
	delay: {
		"delay", "delay queue",
		"Messages wait there until they expire. protect sees that, and takes it for no stall.",
		[]string{noSilence, noServers},
	},
	stream: {
		"streams", "stream",
		"A stream keeps what was read, so its depth is no backlog.",
		[]string{noServers},
	},
}

// file is a rules file while it is being written.
type file struct {
	strings.Builder
	*Site
	home string // the vhost of the rules that name none
}

func (f *file) line(format string, args ...any) { fmt.Fprintf(f, format+"\n", args...) }

// comment keeps a text that came from the broker on its line.
func (f *file) comment(format string, args ...any) {
	f.line("# %s", text.Printable(fmt.Sprintf(format, args...)))
}

// Rules writes the rules file for a site. It holds no password.
func Rules(site *Site) string {
	open := slices.DeleteFunc(slices.Clone(site.Vhosts), func(v *Vhost) bool { return v.Err != nil || !v.canBeNamed() })
	f := &file{Site: site, home: "/"}
	if len(open) == 1 {
		f.home = open[0].Name
	}
	var all []*rule
	vhostOf := map[*rule]string{}
	for _, d := range draftsOf(open) {
		for _, r := range d.rules() {
			all = append(all, r)
			vhostOf[r] = d.Name
		}
	}
	f.WriteString(preamble)
	f.writeBroker()
	f.writeDefaults()
	for _, of := range specialRoles {
		if slices.ContainsFunc(all, func(r *rule) bool { return r.role == of }) {
			f.writeGroup(treatments[of])
		}
	}
	f.line("\n# The first match that covers a queue is its rule.")
	for _, r := range all {
		f.writeRule(r, vhostOf[r])
	}
	for _, v := range site.Vhosts {
		if !slices.Contains(open, v) {
			f.line("")
			f.comment("The vhost %q is not watched: %s.", v.Name, v.whyLeftOut())
		}
	}
	return f.String()
}

func (v *Vhost) whyLeftOut() string {
	if v.Err != nil {
		return "the user has no permission on it"
	}
	return "a rule cannot name a vhost that begins or ends with a space"
}

func (f *file) writeBroker() {
	f.line("\n[broker.main]\nurl = %s", quote(f.Broker.URLs[0]))
	switch {
	case len(f.Metrics) == 1:
		f.line("metrics = %s", quote(f.Metrics[0]))
	case len(f.Metrics) > 1:
		f.line("metrics = %s", quoteAll(f.Metrics))
	case f.MetricsErr != nil && !errors.Is(f.MetricsErr, rabbit.ErrNoMetrics):
		f.comment("The key metrics would make a pass faster, but %s", text.OneLine(f.MetricsErr))
	}
	if f.home != "/" {
		f.line("vhost = %s", quote(f.home))
	}
	if login := f.Broker.Login; login.User != "guest" || login.Password.Inline.Reveal() != "guest" {
		f.line("user = %s", quote(login.User))
		f.line(`password_env = %q   # cron does not set it: there, use password_file = "mq.secret"`, rules.PasswordEnv)
	}
}

func (f *file) writeDefaults() {
	f.line("\n[defaults]")
	f.line("restart = false         # a trial: log would_restart, and run nothing")
	if f.Metrics == nil && slices.ContainsFunc(f.Vhosts, func(v *Vhost) bool { return v.NoCounters }) {
		f.line("# silent_after is left out: this broker keeps no counters, so neither arrivals nor work can be seen.")
		f.line(`# "protect lint --live" says how to change that.`)
	} else {
		f.line(`silent_after = "auto"   # learn when messages arrive, and alert when they stop`)
	}
}

func (f *file) writeGroup(t treatment) {
	showsNoConsumers := slices.ContainsFunc(f.Vhosts, func(v *Vhost) bool { return v.NoCounters })
	f.line("\n# %s\n[group.%s]", t.comment, t.group)
	for _, key := range t.keys {
		if key == ifInUse && showsNoConsumers { // such a broker may not even count them
			key = noBacklog
		}
		f.line("%s", key)
	}
}

func (f *file) writeRule(r *rule, vhost string) {
	f.line("")
	f.comment("%s", r.describe())
	f.line("[[rule]]")
	if vhost != f.home {
		f.line("vhost = %s", quote(vhost))
	}
	f.line("match = '%s'", r.pattern)
	if r.role != work {
		f.line("use = [%q]", treatments[r.role].group)
	} else if r.pattern != everyName {
		f.suggestServers(peersOf(r.queues))
	}
}

func (r *rule) describe() string {
	count := text.Count(len(r.queues), treatments[r.role].noun)
	if len(r.queues) > 0 {
		joint := ", such as "
		if len(r.queues) == 1 {
			joint = ": "
		}
		count += joint + text.Shorten(r.queues[0].name, 60)
	}
	switch {
	case r.stray:
		return count + "; a pattern below would take it for another kind"
	case r.pattern != everyName:
		return count
	case len(r.queues) == 0:
		return "Every other queue, also those that are declared later."
	}
	return "Every other queue, also those that are declared later. Now " + count
}

const mostServers = 8

func (f *file) suggestServers(peers []string) {
	var servers []string
	for _, peer := range peers {
		if server := f.serverAt(peer); rules.ValidServer(server) && !slices.Contains(servers, server) {
			servers = append(servers, server)
		}
	}
	if len(servers) == 0 {
		return
	}
	note := "seen consuming"
	if len(servers) > mostServers {
		note += fmt.Sprintf(", with %d more", len(servers)-mostServers)
	}
	f.line("# servers = %s   # %s", quoteAll(servers[:min(len(servers), mostServers)]), note)
	f.line(`# command = "systemctl restart NAME"`)
}

// serverAt names a consumer's machine. What the broker sees as its own loopback is the broker's machine.
func (f *file) serverAt(peer string) string {
	if !isLoopback(peer) {
		return peer
	}
	address, _ := url.Parse(f.Broker.URLs[0]) // it has been asked, so it parses
	if isLoopback(address.Hostname()) {
		return rules.Local
	}
	return address.Hostname()
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return host == "localhost" || host == "127.0.0.1" || address == netip.IPv6Loopback()
}

// quote writes a TOML string. Go's own quoting has escapes that TOML lacks.
func quote(value string) string {
	var quoted strings.Builder
	for _, r := range value {
		switch {
		case r == '"' || r == '\\':
			quoted.WriteString(`\` + string(r))
		case unicode.IsPrint(r):
			quoted.WriteRune(r)
		default:
			fmt.Fprintf(&quoted, `\U%08X`, r)
		}
	}
	return `"` + quoted.String() + `"`
}

func quoteAll(values []string) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = quote(value)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
