// Package diff says what changes in behaviour between two rules files.
package diff

import (
	"cmp"
	"slices"
	"strings"

	"protect/protect/rules"
)

var riskiestFirst = []rules.Risk{rules.Lost, rules.Target, rules.Threshold, rules.Added, rules.Other}

// Change is one difference, with all that it reaches. An empty Old or New is unset or off.
type Change struct {
	What
	Rules  []string `json:"rules,omitempty"`  // queue names, and "match PATTERN"
	Queues []string `json:"queues,omitempty"` // of those that were given
}

// What is a setting's old and new value or, with neither, a statement.
type What struct {
	Risk rules.Risk `json:"risk"`
	Key  string     `json:"key"`
	Old  string     `json:"old,omitempty"`
	New  string     `json:"new,omitempty"`
	Note string     `json:"note,omitempty"`
}

// changeOf describes a change of one key, which is shown under the name given.
func changeOf(key rules.Key, name, old, new string) What {
	risk, note := key.Change(old, new)
	if key.Secrecy == rules.Secret {
		return What{Risk: risk, Key: name + " changed (not shown: it may be secret)"}
	}
	return What{Risk: risk, Key: name, Old: old, New: new, Note: note}
}

type differ struct {
	old, new *rules.File
	changes  map[What]*Change
	settings map[*rules.Rule]effective // of match rules, which many queues share
	added    map[What]*rules.Rule      // one of the rules behind each "now watched"
	fresh    []rules.Place             // where only the new file has rules
}

// Compare lists the changes, riskiest first. For queues it also says which of them each reaches;
// one without a Broker may be in any place.
func Compare(old, new *rules.File, queues []rules.ID) []*Change {
	d := &differ{old, new, map[What]*Change{}, map[*rules.Rule]effective{}, map[What]*rules.Rule{}, new.Places()}
	stale := old.Places()
	d.fresh = slices.DeleteFunc(d.fresh, func(p rules.Place) bool {
		_, found := slices.BinarySearchFunc(stale, p, rules.Place.Compare)
		return found
	})
	d.fresh = d.fresh[:min(len(d.fresh), 10)] // beyond that, a move shows as a loss
	d.file()
	d.exactRules()
	d.patterns()
	d.queues(queues)
	changes := make([]*Change, 0, len(d.changes))
	for _, c := range d.changes {
		if r := d.added[c.What]; r != nil && len(c.Rules) == 1 && len(r.Servers) > 0 {
			c.New += ": " + rules.Program{Path: r.Path, Script: r.Script, Args: r.Args, Command: r.Command}.String()
		}
		slices.Sort(c.Rules)
		slices.Sort(c.Queues)
		changes = append(changes, c)
	}
	slices.SortFunc(changes, func(a, b *Change) int {
		return cmp.Or(slices.Index(riskiestFirst, a.Risk)-slices.Index(riskiestFirst, b.Risk),
			len(b.Queues)-len(a.Queues), len(b.Rules)-len(a.Rules),
			strings.Compare(a.Key, b.Key), strings.Compare(a.Old, b.Old), strings.Compare(a.New, b.New))
	})
	return changes
}

func (d *differ) add(what What) *Change {
	if d.changes[what] == nil {
		d.changes[what] = &Change{What: what}
	}
	return d.changes[what]
}

func (d *differ) addRule(name string, list ...What) {
	for _, what := range list {
		c := d.add(what)
		if len(c.Rules) == 0 || c.Rules[len(c.Rules)-1] != name {
			c.Rules = append(c.Rules, name)
		}
	}
}

// pair is what one queue or pattern has in each file; either may be nil.
type pair struct{ old, new *rules.Rule }

// moves joins a pair that has only an old rule with one that has only a new rule: the same name
// in another place is a change of broker or vhost.
func moves(pairs []pair) []pair {
	var left []int
	for i, p := range pairs {
		if p.old != nil && p.new == nil {
			left = append(left, i)
		}
	}
	for i, p := range pairs {
		if p.old == nil && p.new != nil && len(left) > 0 {
			pairs[left[0]].new, pairs[i].new, left = p.new, nil, left[1:]
		}
	}
	return pairs
}

func distinct(places []rules.Place) []rules.Place {
	slices.SortFunc(places, rules.Place.Compare)
	return slices.Compact(places)
}

// placesOf lists where either file has a rule with each name.
func (d *differ) placesOf(name func(*rules.Rule) string) map[string][]rules.Place {
	places := make(map[string][]rules.Place, len(d.new.Rules))
	for _, r := range slices.Concat(d.old.Rules, d.new.Rules) {
		if n := name(r); n != "" {
			places[n] = append(places[n], r.Place)
		}
	}
	for n, list := range places {
		places[n] = distinct(list)
	}
	return places
}

func (d *differ) queue(name string, places []rules.Place) (list []What) {
	pairs := make([]pair, len(places))
	for i, place := range places {
		pairs[i] = pair{d.old.RuleFor(place.ID(name)), d.new.RuleFor(place.ID(name))}
	}
	for _, p := range moves(pairs) {
		for _, place := range d.fresh { // the queue may have moved there, under a match
			if p.old != nil && p.new == nil {
				p.new = d.new.MatchFor(place.ID(name))
			}
		}
		list = append(list, d.rule(p, name)...)
	}
	return list
}

func (d *differ) exactRules() {
	for name, places := range d.placesOf(func(r *rules.Rule) string { return r.Queue }) {
		d.addRule(name, d.queue(name, places)...)
	}
}

func (d *differ) queues(queues []rules.ID) {
	everywhere := distinct(slices.Concat(d.old.Places(), d.new.Places()))
	places := map[string][]rules.Place{}
	for _, id := range queues {
		if id.Broker == "" {
			places[id.Name] = everywhere
		} else if !slices.Contains(places[id.Name], id.Place) {
			places[id.Name] = append(places[id.Name], id.Place)
		}
	}
	for name, in := range places {
		for _, what := range d.queue(name, in) {
			if c := d.add(what); len(c.Queues) == 0 || c.Queues[len(c.Queues)-1] != name {
				c.Queues = append(c.Queues, name)
			}
		}
	}
}
