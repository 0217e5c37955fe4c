package diff

import (
	"maps"
	"slices"
	"strings"

	"protect/protect/rules"
)

// effective is a rule's keys as text, in the order of rules.Settings.
type effective []rules.Setting

func (d *differ) effective(r *rules.Rule) effective {
	if r.Match == "" {
		return r.Settings()
	}
	if d.settings[r] == nil {
		d.settings[r] = r.Settings()
	}
	return d.settings[r]
}

// rule compares what two rules do for a queue or, without its name, for any queue.
func (d *differ) rule(p pair, name string) (list []What) {
	old, new := bind(p.old, name), bind(p.new, name)
	switch {
	case old == nil && new == nil:
		return nil
	case new == nil:
		return []What{{Risk: rules.Lost, Key: "no longer watched"}}
	case old == nil:
		what := What{Risk: rules.Added, Key: "now watched", New: action(new)}
		d.added[what] = p.new
		return []What{what}
	}
	values := func(r, bound *rules.Rule) effective {
		if r == bound {
			return d.effective(r)
		}
		return bound.Settings()
	}
	before, after := values(p.old, old), values(p.new, new)
	if p.old.Match != "" && p.new.Match != "" && !slices.Equal(before, after) {
		// Written with ${name}, one edit stays one change for all the queues that it reaches.
		before, after = slices.Clone(before), slices.Clone(after)
		for i, written := range d.effective(p.old) {
			if i < len(after) && after[i].Key == written.Key && before[i] != after[i] && written != d.effective(p.new)[i] {
				before[i], after[i] = written, d.effective(p.new)[i]
			}
		}
	}
	for name, value := range differences(before, after) {
		key := rules.RuleKey(name)
		alike := name == "notify" && d.hearers(old) == d.hearers(new)
		if !alike && (key.HasEffect(old) || key.HasEffect(new)) {
			list = append(list, changeOf(key, name, value[0], value[1]))
		}
	}
	return list
}

// bind gives nil for a queue that is not watched, or can only ever be unknown.
func bind(r *rules.Rule, name string) *rules.Rule {
	if r == nil || !r.Enabled {
		return nil
	}
	if name == "" {
		return r
	}
	if w := r.Bind(name); w.Unsafe == nil {
		return w.Rule
	}
	return nil
}

func action(r *rules.Rule) string {
	if len(r.Servers) == 0 {
		return "alerts only"
	}
	text := "restart on " + strings.Join(r.Servers, ", ")
	if !r.Restart {
		text = "trial of a " + text
	}
	return text
}

// hearers is the same for "all" and a list that names every notifier.
func (d *differ) hearers(r *rules.Rule) string {
	var names []string
	for _, n := range slices.Concat(d.old.Notifiers, d.new.Notifiers) {
		if r.Notify == nil || slices.Contains(r.Notify, n.Name) {
			names = append(names, n.Name)
		}
	}
	return strings.Join(names, "\x00")
}

// differences gives the old and new value of each key that differs.
func differences(before, after []rules.Setting) map[string][2]string {
	if slices.Equal(before, after) {
		return nil
	}
	for len(before) > 0 && len(after) > 0 && before[0] == after[0] {
		before, after = before[1:], after[1:]
	}
	values := map[string][2]string{}
	for i, s := range before {
		if i >= len(after) || after[i] != s {
			values[s.Key] = [2]string{s.Value}
		}
	}
	for i, s := range after {
		if i >= len(before) || before[i] != s {
			values[s.Key] = [2]string{values[s.Key][0], s.Value}
		}
	}
	maps.DeleteFunc(values, func(_ string, v [2]string) bool { return v[0] == v[1] })
	return values
}
