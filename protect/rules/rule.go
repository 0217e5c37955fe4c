package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"protect/protect/rules/expr"
	"protect/protect/rules/tomlfile"
)

// Rule is a [[rule]] with its groups and the defaults folded in.
type Rule struct {
	Line  int
	Queue string // either this
	Match string // or this
	Use   []string
	Place

	Servers        []string
	Path           string
	Script         string // either this, with Args
	Args           []string
	Command        string // or this
	When           *expr.Expr
	Progress       *expr.Expr    // nil is the built-in test
	For            time.Duration // with AutoFor, what alerts and `unknown` wait for
	AutoFor        bool          // the time to a stall is learnt
	Cooldown       time.Duration
	Restart        bool
	RestartTimeout time.Duration
	LaggingAfter   time.Duration // zero is off
	SilentAfter    time.Duration // zero is off, unless AutoSilence
	AutoSilence    bool          // the time to silence is learnt
	Arrivals       *expr.Expr    // nil is the built-in test
	Upstream       ID            // no Name is off
	ForwardWithin  time.Duration
	Hours, Dates   []Span
	Alerts         map[string]*expr.Expr
	Notify         []string // nil is all
	Enabled        bool

	pattern *pattern
	order   int // in the file
	layers  []*Layer

	ownsAlerts bool // the map is not shared with the defaults
}

// Layer is a table that sets rule keys: [defaults], a group, or the rule itself.
type Layer struct {
	Name     string // "defaults", "group.NAME" or "rule"
	Line     int
	settings []setting
	size     int // in bytes, about
}

func (layer *Layer) set(v tomlfile.Value, apply func(*Rule)) {
	layer.settings = append(layer.settings, setting{v.Key, v.Line(), apply})
}

type setting struct {
	key   string
	line  int
	apply func(*Rule)
}

// DefaultBacklog is the depth above which the built-in `when` is true.
const DefaultBacklog = 10

var builtInWhen = sync.OnceValue(func() *expr.Expr { return expr.MustCompile(fmt.Sprint(".messages > ", DefaultBacklog)) })

func builtIn() *Rule {
	r := &Rule{
		Args: []string{"restart"}, For: autoFor, AutoFor: true, Cooldown: 2 * time.Minute, Restart: true,
		RestartTimeout: 30 * time.Second, LaggingAfter: 15 * time.Minute, ForwardWithin: 2 * time.Minute, Enabled: true,
	}
	r.When = builtInWhen()
	return r
}

// DefaultWhen reports whether `when` is the built-in one, even if the file spells it out.
func (r *Rule) DefaultWhen() bool { return r.When.Canonical == builtInWhen().Canonical }

// WatchesSilence reports whether silent_after is on, written or learnt.
func (r *Rule) WatchesSilence() bool { return r.SilentAfter > 0 || r.AutoSilence }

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

// Origin returns the table and the line that gave a key its value; nil for a built-in value.
func (r *Rule) Origin(key string) (*Layer, int) {
	for _, layer := range slices.Backward(r.layers) {
		for _, s := range layer.settings {
			if s.key == key {
				return layer, s.line
			}
		}
	}
	return nil, 0
}

// Sets reports whether the file, rather than a built-in value, gives the rule this key.
func (r *Rule) Sets(key string) bool {
	layer, _ := r.Origin(key)
	return layer != nil
}

func (r *Rule) apply(layer *Layer) {
	r.layers = append(r.layers, layer)
	for _, s := range layer.settings {
		s.apply(r)
	}
}

func (l *loader) layer(name string, v tomlfile.Value, entries []tomlfile.Value) *Layer {
	layer := &Layer{Name: name, Line: v.Line(), settings: make([]setting, 0, len(entries)), size: v.Size()}
	hasAction := false
	for _, entry := range entries {
		ruleKeys[slices.Index(keyNames, entry.Key)].value.read(l, entry, layer)
		isAction := entry.Key == "script" || entry.Key == "command"
		if isAction && hasAction {
			entry.Problem("", "give either script or command, not both")
		}
		hasAction = hasAction || isAction
	}
	return layer
}

// identityKeys stand only in a rule itself.
var identityKeys = []string{"queue", "match", "use"}

var ruleKeyNames = slices.Concat(identityKeys, keyNames)

func (l *loader) rule(v tomlfile.Value) *Rule {
	r := *l.Defaults
	r.Line = v.Line()
	r.order = len(l.Rules)
	r.layers = slices.Clip(r.layers)
	r.ownsAlerts = false
	entries := v.Known(ruleKeyNames)
	own := entries[:0]
	names := 0
	for _, entry := range entries {
		switch entry.Key {
		case "queue":
			r.Queue = queueName(entry)
			names++
		case "match":
			r.compile(entry)
			names++
		case "use":
			r.Use = tomlfile.List(entry, l.groupName)
		default:
			own = append(own, entry)
		}
	}
	for _, name := range r.Use {
		if group := l.Groups[name]; group != nil && v.Spend(group.size) {
			r.apply(group)
		}
	}
	r.apply(l.layer("rule", v, own))
	if names != 1 {
		v.Problem("", "a rule needs either queue or match")
	}
	l.place(&r, v)
	if r.Enabled && !slices.Contains(r.Use, "") {
		l.checkRestart(&r, v)
	}
	return &r
}

func (l *loader) groupName(v tomlfile.Value) string {
	name := v.Text()
	if l.Groups[name] != nil || name == "" {
		return name
	}
	if l.groupByLower[strings.ToLower(name)] == "" && !l.doc.Full() {
		v.Problem(tomlfile.Suggest(name, l.groupNames), "use: there is no group %q", name)
	}
	return l.groupByLower[strings.ToLower(name)]
}

func queueName(v tomlfile.Value) string {
	name := v.Text()
	if exact, _ := v.Exact(); name != "" && name != exact {
		v.Problem("remove it; if the queue's name really has it, use match", "queue %q begins or ends with a space", exact)
	}
	return name
}

// place fills in the brokers and vhosts that the rule left unsaid.
func (l *loader) place(r *Rule, v tomlfile.Value) {
	if !r.Sets("broker") {
		if r.Broker = l.brokerNames[0]; len(l.brokerNames) > 1 {
			v.Problem("set broker in the rule, a group or [defaults]: "+strings.Join(l.brokerNames, ", "),
				"the rule does not say which broker it is for")
		}
	}
	if broker := l.Brokers[r.Broker]; broker != nil {
		r.Vhost = cmp.Or(r.Vhost, broker.Vhost)
	}
	if r.Upstream.Name == "" {
		return
	}
	r.Upstream.Broker = cmp.Or(r.Upstream.Broker, r.Broker)
	if r.Upstream.Broker == r.Broker {
		r.Upstream.Vhost = cmp.Or(r.Upstream.Vhost, r.Vhost)
	} else {
		r.Upstream.Vhost = cmp.Or(r.Upstream.Vhost, l.Brokers[r.Upstream.Broker].Vhost)
	}
	if r.Upstream == r.ID(r.Queue) {
		v.Problem("", "the queue is its own upstream")
	}
}

func (l *loader) checkRestart(r *Rule, v tomlfile.Value) {
	switch {
	case len(r.Servers) == 0:
	case !r.Sets("script") && !r.Sets("command"):
		v.Problem("to only alert, set servers = []", "the rule has servers but no script or command")
	case r.Script != "" && !r.Sets("path"):
		v.Problem("path is the script's folder on the server", "the rule has a script but no path")
	}
	if r.Match != "" && r.pattern == nil {
		return
	}
	for _, name := range r.placeholders() {
		if r.pattern == nil || !slices.Contains(r.pattern.groups, name) {
			v.Problem(fmt.Sprintf("name a group of match with (?<%s>…); in a command, write a shell variable as $%[1]s", name),
				"${%s} is not a group of the rule's match", name)
		}
	}
}
