package rules

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"protect/protect/rules/expr"
	"protect/protect/rules/tomlfile"
	"protect/protect/text"
)

// key is one rule key: how it is read, and how its value is shown.
type key struct {
	name string
	read func(*loader, tomlfile.Value) []setting
	show func(*Rule) string
}

// kind reads and shows values of one type. Values that act alike are shown alike.
type kind[T any] struct {
	read func(*loader, tomlfile.Value) T
	show func(T) string
}

func plain[T any](read func(tomlfile.Value) T, show func(T) string) kind[T] {
	return kind[T]{func(_ *loader, v tomlfile.Value) T { return read(v) }, show}
}

func (k kind[T]) key(name string, field func(*Rule) *T, also ...func(*Rule)) key {
	read := func(l *loader, v tomlfile.Value) []setting {
		value := k.read(l, v)
		return []setting{{name, v.Line(), func(r *Rule) {
			*field(r) = value
			for _, effect := range also {
				effect(r)
			}
		}}}
	}
	return key{name, read, func(r *Rule) string { return k.show(*field(r)) }}
}

var (
	textual  = plain(tomlfile.Value.Text, verbatim)
	flag     = plain(tomlfile.Value.Bool, strconv.FormatBool)
	duration = plain(tomlfile.Value.Duration, text.Duration)
	optional = plain(tomlfile.Value.Duration, showOptional)
	jq       = kind[*expr.Expr]{(*loader).expression, showExpr}
)

// Auto is the value of a time that protect learns for each queue.
const Auto = "auto"

// autoFor is what alerts and `unknown` wait for when the time to a stall is learnt.
const autoFor = 2 * time.Minute

// learnable is a key that takes a duration or "auto", which stands for the duration withAuto.
func learnable(name string, withAuto time.Duration, show func(time.Duration) string, fields func(*Rule) (*time.Duration, *bool)) key {
	read := func(_ *loader, v tomlfile.Value) []setting {
		value, isAuto := v.DurationOr(Auto)
		if isAuto {
			value = withAuto
		}
		return []setting{{name, v.Line(), func(r *Rule) {
			duration, auto := fields(r)
			*duration = value
			*auto = isAuto
		}}}
	}
	return key{name, read, func(r *Rule) string {
		duration, auto := fields(r)
		if *auto {
			return Auto
		}
		return show(*duration)
	}}
}

var keys = []key{
	kind[string]{(*loader).brokerName, verbatim}.key("broker", func(r *Rule) *string { return &r.Broker }),
	textual.key("vhost", func(r *Rule) *string { return &r.Vhost }),
	kind[[]string]{(*loader).servers, showSet}.key("servers", func(r *Rule) *[]string { return &r.Servers }),
	plain(remotePath, verbatim).key("path", func(r *Rule) *string { return &r.Path }),
	plain(remotePath, verbatim).key("script", func(r *Rule) *string { return &r.Script }, func(r *Rule) { r.Command = "" }),
	plain(arguments, showArguments).key("args", func(r *Rule) *[]string { return &r.Args }),
	plain(command, verbatim).key("command", func(r *Rule) *string { return &r.Command }, func(r *Rule) { r.Script = "" }),
	jq.key("when", func(r *Rule) **expr.Expr { return &r.When }),
	jq.key("progress", func(r *Rule) **expr.Expr { return &r.Progress }),
	learnable("for", autoFor, text.Duration, func(r *Rule) (*time.Duration, *bool) { return &r.For, &r.AutoFor }),
	duration.key("cooldown", func(r *Rule) *time.Duration { return &r.Cooldown }),
	flag.key("restart", func(r *Rule) *bool { return &r.Restart }),
	plain(tomlfile.Value.Timeout, text.Duration).key("restart_timeout", func(r *Rule) *time.Duration { return &r.RestartTimeout }),
	optional.key("lagging_after", func(r *Rule) *time.Duration { return &r.LaggingAfter }),
	learnable("silent_after", 0, showOptional, func(r *Rule) (*time.Duration, *bool) { return &r.SilentAfter, &r.AutoSilence }),
	jq.key("arrivals", func(r *Rule) **expr.Expr { return &r.Arrivals }),
	kind[ID]{(*loader).upstream, showUpstream}.key("upstream", func(r *Rule) *ID { return &r.Upstream }),
	duration.key("forward_within", func(r *Rule) *time.Duration { return &r.ForwardWithin }),
	plain(hours.read, hours.show).key("hours", func(r *Rule) *[]Span { return &r.Hours }),
	plain(dates.read, dates.show).key("dates", func(r *Rule) *[]Span { return &r.Dates }),
	{"alerts", (*loader).alerts, nil},
	kind[[]string]{(*loader).notifierNames, showNotify}.key("notify", func(r *Rule) *[]string { return &r.Notify }),
	flag.key("enabled", func(r *Rule) *bool { return &r.Enabled }),
}

var keyNames = func() (names []string) {
	for _, k := range keys {
		names = append(names, k.name)
	}
	return names
}()

// Setting is a key's effective value. An empty Value is unset or off.
type Setting struct{ Key, Value string }

// Settings lists every key of the rule but queue, match and use, and each alerts.NAME.
func (r *Rule) Settings() []Setting {
	settings := make([]Setting, 0, len(keys)+len(r.Alerts))
	for _, k := range keys {
		if k.show != nil {
			settings = append(settings, Setting{k.name, k.show(r)})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Alerts)) {
		settings = append(settings, Setting{"alerts." + name, showExpr(r.Alerts[name])})
	}
	return settings
}

// Expression is one of a rule's jq expressions.
type Expression struct {
	Key    string
	Number bool // it gives a number, not a boolean
	*expr.Expr
}

// Expressions lists when, progress and arrivals if they are set, and the alerts by name.
func (r *Rule) Expressions() []Expression {
	list := []Expression{{"when", false, r.When}}
	if r.Progress != nil {
		list = append(list, Expression{"progress", true, r.Progress})
	}
	if r.Arrivals != nil {
		list = append(list, Expression{"arrivals", true, r.Arrivals})
	}
	if len(r.Alerts) == 0 { // a pass asks this of every rule several times
		return list
	}
	for _, name := range slices.Sorted(maps.Keys(r.Alerts)) {
		list = append(list, Expression{"alerts." + name, false, r.Alerts[name]})
	}
	return list
}

func (l *loader) brokerName(v tomlfile.Value) string { return v.OneOf(l.brokerNames...) }

var serverForm = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:[\pL\d_][\pL\d_.@\\$-]*@)?(?:[\pL\d_][\pL\d_.-]*|\[[\w:.%]+\])(?::(\d+))?$`)
})

// ValidServer reports whether text has the form [user@]host[:port].
func ValidServer(text string) bool {
	parts := serverForm().FindStringSubmatch(text)
	if parts == nil {
		return false
	}
	port, err := strconv.ParseUint(cmp.Or(parts[1], "22"), 10, 16)
	return err == nil && port > 0
}

// Local is the server that needs no SSH.
const Local = "local"

func (l *loader) servers(v tomlfile.Value) []string {
	return tomlfile.List(v, func(item tomlfile.Value) string {
		server := item.Text()
		if l.validServers[server] = l.validServers[server] || ValidServer(server); server != "" && !l.validServers[server] {
			item.Problem(`write each server on its own: ["DPC14", "user@DPC15:2222"]`, "servers: an entry is not [user@]host[:port]")
		}
		if strings.EqualFold(server, Local) {
			return Local
		}
		return server
	})
}

func remotePath(v tomlfile.Value) string {
	if text := v.Text(); text != "" {
		return path.Clean(text)
	}
	return ""
}

// command drops the carriage returns that a Windows editor puts into a multi-line string.
func command(v tomlfile.Value) string { return strings.ReplaceAll(v.Text(), "\r\n", "\n") }

func arguments(v tomlfile.Value) []string {
	return tomlfile.List(v, func(item tomlfile.Value) string {
		text, _ := item.Exact()
		if !v.IsList() && strings.ContainsAny(text, " \t") {
			item.Problem(`write a list: ["restart", "--force"]`, "%s is a string with a space, which could be one argument or several", v.Key)
		}
		return text
	})
}

func (l *loader) upstream(v tomlfile.Value) (id ID) {
	v.Read(tomlfile.Fields{
		"broker": tomlfile.Into(&id.Broker, l.brokerName),
		"vhost":  tomlfile.Into(&id.Vhost, tomlfile.Value.Text),
		"queue":  tomlfile.Into(&id.Name, queueName),
	})
	if strings.Contains(id.Vhost, "${") {
		v.Problem("write a rule for each vhost", "${…} works in upstream's queue, not in its vhost")
	}
	if id.Name == "" {
		v.Problem(`write upstream = { broker = "NAME", queue = "QUEUE" }`, "upstream names no queue")
	}
	return id
}

const maxAlerts = 100

func (l *loader) alerts(v tomlfile.Value) (settings []setting) {
	settings = []setting{{"alerts", v.Line(), func(r *Rule) { // other rules share the inherited map
		inherited := r.Alerts
		r.Alerts = map[string]*expr.Expr{}
		maps.Copy(r.Alerts, inherited)
	}}}
	for i, entry := range v.Entries() {
		if i == maxAlerts {
			entry.Problem("", "a table has more alerts than the limit of %d", maxAlerts)
			break
		}
		name := entry.Key
		if strings.TrimSpace(name) == "" {
			entry.Problem("", "an alert has no name")
		}
		entry.Key = "alerts." + name
		condition := l.expression(entry)
		settings = append(settings, setting{entry.Key, entry.Line(), func(r *Rule) { r.Alerts[name] = condition }})
	}
	return settings
}

func (l *loader) notifierNames(v tomlfile.Value) []string {
	var names []string
	for _, n := range l.Notifiers {
		names = append(names, n.Name)
	}
	return tomlfile.List(v, func(item tomlfile.Value) string { return item.OneOf(names...) })
}

func verbatim(s string) string { return s }

func showSet(list []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(list))), ", ")
}

func showArguments(args []string) string { return fmt.Sprintf("%q", args) }

func showOptional(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return text.Duration(d)
}

func showExpr(e *expr.Expr) string {
	if e == nil {
		return ""
	}
	return e.Canonical
}

func showUpstream(id ID) string {
	if id.Name == "" {
		return ""
	}
	return id.String()
}

func showNotify(names []string) string {
	if names == nil {
		return "all"
	}
	return "[" + showSet(names) + "]"
}
