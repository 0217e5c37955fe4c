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

// kind reads and shows values of one type. Values that act alike are shown alike.
type kind[T any] struct {
	read func(*loader, tomlfile.Value) T
	show func(T) string
}

func plain[T any](read func(tomlfile.Value) T, show func(T) string) kind[T] {
	return kind[T]{func(_ *loader, v tomlfile.Value) T { return read(v) }, show}
}

var (
	textual       = plain(tomlfile.Value.Text, verbatim)
	flag          = plain(tomlfile.Value.Bool, strconv.FormatBool)
	timeout       = plain(tomlfile.Value.Timeout, text.Duration)
	duration      = durationKind{plain(tomlfile.Value.Duration, text.Duration)}
	durationOrOff = durationKind{plain(tomlfile.Value.Duration, showOptional)}
	pathOnServer  = plain(remotePath, verbatim)
	argumentList  = plain(arguments, showArguments)
	shellText     = plain(command, verbatim)
	jq            = kind[*expr.Expr]{(*loader).expression, showExpr}
	jqOrBuiltIn   = kind[*expr.Expr]{(*loader).expression, func(e *expr.Expr) string { return cmp.Or(showExpr(e), "built in") }}
	brokerName    = kind[string]{(*loader).brokerName, verbatim}
	serverList    = kind[[]string]{(*loader).servers, showSet}
	notifierList  = kind[[]string]{(*loader).notifierNames, showNotify}
	upstreamQueue = kind[ID]{(*loader).upstream, showUpstream}
)

// binding ties a key to its fields in a Rule.
type binding struct {
	read func(*loader, tomlfile.Value, *Layer)
	show func(*Rule) string
}

// in binds a key to one field. Setting it may have further effects on the rule.
func (k kind[T]) in(field func(*Rule) *T, effects ...func(*Rule)) binding {
	read := func(l *loader, v tomlfile.Value, layer *Layer) {
		value := k.read(l, v)
		layer.set(v, func(r *Rule) {
			*field(r) = value
			for _, effect := range effects {
				effect(r)
			}
		})
	}
	return binding{read, func(r *Rule) string { return k.show(*field(r)) }}
}

// Auto is the value of a time that protect learns for each queue.
const Auto = "auto"

// autoFor is what alerts and `unknown` wait for when the time to a stall is learnt.
const autoFor = 2 * time.Minute

type durationKind struct{ kind[time.Duration] }

// orAuto binds a key that also takes "auto", which sets the flag and the duration withAuto.
func (k durationKind) orAuto(withAuto time.Duration, fields func(*Rule) (*time.Duration, *bool)) binding {
	read := func(_ *loader, v tomlfile.Value, layer *Layer) {
		value, isAuto := v.DurationOr(Auto)
		if isAuto {
			value = withAuto
		}
		layer.set(v, func(r *Rule) {
			length, auto := fields(r)
			*length = value
			*auto = isAuto
		})
	}
	show := func(r *Rule) string {
		length, auto := fields(r)
		if *auto {
			return Auto
		}
		return k.show(*length)
	}
	return binding{read, show}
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
		if server == "" || l.validServers[server] || ValidServer(server) {
			l.validServers[server] = true
		} else {
			item.Problem(`write each server on its own: ["DPC14", "user@DPC15:2222"]`,
				"servers: an entry is not [user@]host[:port]")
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

func (l *loader) alerts(v tomlfile.Value, layer *Layer) {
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
		layer.set(entry, func(r *Rule) { r.setAlert(name, condition) })
	}
}

// setAlert first copies the inherited alerts, which other rules share.
func (r *Rule) setAlert(name string, condition *expr.Expr) {
	if !r.ownsAlerts {
		inherited := r.Alerts
		r.Alerts = map[string]*expr.Expr{}
		maps.Copy(r.Alerts, inherited)
		r.ownsAlerts = true
	}
	r.Alerts[name] = condition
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
