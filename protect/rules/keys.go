package rules

import (
	"maps"
	"slices"
	"strings"
	"time"

	"protect/protect/rules/expr"
)

// Key is what protect knows of a key of the rules file.
type Key struct {
	Name    string
	Secrecy Secrecy

	value     binding                      // of a rule key: how it is read into a Rule, and shown
	risk      func(old, new string) Risk   // of a change between two values as they are shown; nil is Other
	note      func(old, new string) string // what a reviewer may overlook about that change
	hasEffect func(*Rule) bool             // nil is always
}

// ruleKeys are the keys of a [[rule]], a group and [defaults]. A new key is a field of Rule, a row
// here and a row in docs/rules.md.
var ruleKeys = []Key{
	{Name: "broker", Secrecy: Open, risk: always(Target),
		value: brokerName.in(func(r *Rule) *string { return &r.Broker })},
	{Name: "vhost", Secrecy: Open, risk: always(Target),
		value: textual.in(func(r *Rule) *string { return &r.Vhost })},
	{Name: "servers", Secrecy: Open, risk: lostAt("", Target),
		value: serverList.in(func(r *Rule) *[]string { return &r.Servers })},
	{Name: "path", Secrecy: Open, risk: always(Target), hasEffect: hasServers,
		value: pathOnServer.in(func(r *Rule) *string { return &r.Path })},
	{Name: "script", Secrecy: Open, risk: always(Target), hasEffect: hasServers,
		value: pathOnServer.in(func(r *Rule) *string { return &r.Script }, func(r *Rule) { r.Command = "" })},
	{Name: "args", Secrecy: Unquoted, risk: always(Target), hasEffect: runsScript,
		value: argumentList.in(func(r *Rule) *[]string { return &r.Args })},
	{Name: "command", Secrecy: Unquoted, risk: always(Target), hasEffect: hasServers,
		value: shellText.in(func(r *Rule) *string { return &r.Command }, func(r *Rule) { r.Script = "" })},
	{Name: "when", Secrecy: Open, risk: always(Threshold),
		value: jq.in(func(r *Rule) **expr.Expr { return &r.When })},
	{Name: "progress", Secrecy: Open, risk: always(Threshold),
		value: jqOrBuiltIn.in(func(r *Rule) **expr.Expr { return &r.Progress })},
	{Name: "for", Secrecy: Open, risk: always(Threshold), note: noteOnFor,
		value: duration.orAuto(autoFor, func(r *Rule) (*time.Duration, *bool) { return &r.For, &r.AutoFor })},
	{Name: "cooldown", Secrecy: Open, risk: always(Threshold), hasEffect: hasServers,
		value: duration.in(func(r *Rule) *time.Duration { return &r.Cooldown })},
	{Name: "restart", Secrecy: Open, risk: lostAt("false", Target), hasEffect: hasServers,
		value: flag.in(func(r *Rule) *bool { return &r.Restart })},
	{Name: "restart_timeout", Secrecy: Open, risk: always(Threshold), hasEffect: hasServers,
		value: timeout.in(func(r *Rule) *time.Duration { return &r.RestartTimeout })},
	{Name: "lagging_after", Secrecy: Open, risk: ofAlert,
		value: durationOrOff.in(func(r *Rule) *time.Duration { return &r.LaggingAfter })},
	{Name: "silent_after", Secrecy: Open, risk: ofAlert, note: noteOnSilence,
		value: durationOrOff.orAuto(0, func(r *Rule) (*time.Duration, *bool) { return &r.SilentAfter, &r.AutoSilence })},
	{Name: "arrivals", Secrecy: Open, risk: always(Threshold), hasEffect: watchesArrivals,
		value: jqOrBuiltIn.in(func(r *Rule) **expr.Expr { return &r.Arrivals })},
	{Name: "upstream", Secrecy: Open, risk: ofAlert,
		value: upstreamQueue.in(func(r *Rule) *ID { return &r.Upstream })},
	{Name: "forward_within", Secrecy: Open, risk: always(Threshold), hasEffect: hasUpstream,
		value: duration.in(func(r *Rule) *time.Duration { return &r.ForwardWithin })},
	{Name: "hours", Secrecy: Open, risk: always(Threshold), hasEffect: (*Rule).WatchesSilence,
		value: plain(hours.read, hours.show).in(func(r *Rule) *[]Span { return &r.Hours })},
	{Name: "dates", Secrecy: Open, risk: always(Threshold), hasEffect: (*Rule).WatchesSilence,
		value: plain(dates.read, dates.show).in(func(r *Rule) *[]Span { return &r.Dates })},
	{Name: "alerts", Secrecy: Open, risk: ofAlert,
		value: binding{read: (*loader).alerts}},
	{Name: "notify", Secrecy: Open, risk: lostAt("[]", Other),
		value: notifierList.in(func(r *Rule) *[]string { return &r.Notify })},
	{Name: "enabled", Secrecy: Open, risk: lostAt("false", Added),
		value: flag.in(func(r *Rule) *bool { return &r.Enabled })},
}

// otherKeys are the keys outside the rules that need a word, by the kind of their table. A key that
// is not listed has the risk Other and is Unquoted, or Secret if it ends in _file or _env.
var otherKeys = map[string][]Key{
	"": {
		{Name: "state", Secrecy: Open},
		{Name: "log", Secrecy: Open},
		{Name: "max_restarts", Secrecy: Open, risk: lostAt("0", Threshold)},
		{Name: "timezone", Secrecy: Open, risk: always(Threshold)},
	},
	"broker": {
		{Name: "url", risk: always(Target)},
		{Name: "metrics", risk: always(Target)},
		{Name: "password", Secrecy: Secret},
		{Name: "timeout", Secrecy: Open},
	},
	"ssh": {
		{Name: "user", risk: always(Target)},
		{Name: "config", risk: always(Target)},
	},
	"notify": {
		{Name: "webhook", Secrecy: Secret},
		{Name: "command", Secrecy: Secret},
		{Name: "body", Secrecy: Secret}, // some services take their token there
		{Name: "events", Secrecy: Open, risk: lostIfFewer},
		{Name: "repeat", Secrecy: Open},
	},
	"send": {
		{Name: "url", risk: always(Target)},
		{Name: "password", Secrecy: Secret},
		{Name: "headers", Secrecy: Secret},
	},
}

func hasServers(r *Rule) bool      { return len(r.Servers) > 0 }
func runsScript(r *Rule) bool      { return hasServers(r) && r.Script != "" }
func hasUpstream(r *Rule) bool     { return r.Upstream.Name != "" }
func watchesArrivals(r *Rule) bool { return r.WatchesSilence() || hasUpstream(r) }

var keyNames = func() (names []string) {
	for _, k := range ruleKeys {
		names = append(names, k.Name)
	}
	return names
}()

// RuleKey returns the row of a key that Rule.Settings lists.
func RuleKey(name string) Key { return findKey(ruleKeys, name) }

// TableKey returns the row of a key in a table such as "ssh" or "broker.main". The top is "".
func TableKey(table, name string) Key {
	kind, _, _ := strings.Cut(table, ".")
	return findKey(otherKeys[kind], name)
}

func findKey(keys []Key, name string) Key {
	name, _, _ = strings.Cut(name, ".") // alerts.NAME and headers.NAME
	for _, k := range keys {
		if k.Name == name {
			return k
		}
	}
	// A secret that is typed in place of its file or variable can look just like one.
	if strings.HasSuffix(name, "_file") || strings.HasSuffix(name, "_env") {
		return Key{Name: name, Secrecy: Secret}
	}
	return Key{Name: name}
}

// IsOpen reports whether a key of that name is Open, for a line whose table is not known.
func IsOpen(name string) bool {
	isOpen := slices.Contains(identityKeys, name) || RuleKey(name).Secrecy == Open
	for table := range otherKeys {
		isOpen = isOpen || TableKey(table, name).Secrecy == Open
	}
	return isOpen
}

// HasEffect reports whether the key's value changes what the rule does.
func (k Key) HasEffect(r *Rule) bool { return k.hasEffect == nil || k.hasEffect(r) }

// Setting is a key's effective value. An empty Value is unset or off.
type Setting struct{ Key, Value string }

// Settings lists every key of the rule but queue, match and use, and each alerts.NAME.
func (r *Rule) Settings() []Setting {
	settings := make([]Setting, 0, len(ruleKeys)+len(r.Alerts))
	for _, k := range ruleKeys {
		if k.value.show != nil {
			settings = append(settings, Setting{k.Name, k.value.show(r)})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Alerts)) {
		settings = append(settings, Setting{"alerts." + name, showExpr(r.Alerts[name])})
	}
	return settings
}
