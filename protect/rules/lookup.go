package rules

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Place is a vhost on a broker.
type Place struct{ Broker, Vhost string }

// ID names a queue.
type ID struct {
	Place
	Name string
}

// ID returns the queue of that name in this place.
func (p Place) ID(name string) ID { return ID{p, name} }

func (id ID) String() string {
	return fmt.Sprintf("%s (broker %s, vhost %s)", id.Name, id.Broker, id.Vhost)
}

// Compare orders places by broker and vhost.
func (p Place) Compare(other Place) int {
	return cmp.Or(strings.Compare(p.Broker, other.Broker), strings.Compare(p.Vhost, other.Vhost))
}

// Compare orders queues by place and name.
func (id ID) Compare(other ID) int {
	return cmp.Or(id.Place.Compare(other.Place), strings.Compare(id.Name, other.Name))
}

func (f *File) index() {
	f.exact, f.patterns = make(map[ID]*Rule, len(f.Rules)), map[Place]*patternIndex{}
	for _, r := range f.Rules {
		if r.Match != "" {
			f.patterns[r.Place] = f.patterns[r.Place].with(r)
		} else if f.exact[r.ID(r.Queue)] == nil {
			f.exact[r.ID(r.Queue)] = r
		}
	}
}

// With returns the file as it would be with only these of its rules, which are in file order.
func (f *File) With(rules ...*Rule) *File {
	smaller := *f
	smaller.Rules = rules
	smaller.index()
	return &smaller
}

// RuleFor returns a queue's rule: its first exact rule, else the first that matches, else
// nil. The rule may be disabled.
func (f *File) RuleFor(id ID) *Rule {
	if r := f.exact[id]; r != nil {
		return r
	}
	return f.MatchFor(id)
}

// MatchFor is RuleFor without the exact rules.
func (f *File) MatchFor(id ID) *Rule {
	return f.patterns[id.Place].first(id.Name, func(r *Rule) bool { return r.Matches(id.Name) })
}

// Places lists, in order, where the enabled rules watch.
func (f *File) Places() []Place {
	places := map[Place]bool{}
	for _, r := range f.Rules {
		if r.Enabled {
			places[r.Place] = true
		}
	}
	return slices.SortedFunc(maps.Keys(places), Place.Compare)
}

// Watch is a queue with its rule, in which every ${name} is filled in.
type Watch struct {
	ID ID
	*Rule
	Unsafe error // the name cannot be put into the rule; nothing may be run for it
}

// Watched lists, by name, the queues of a place that the rules watch: those that have an
// exact rule, and those of names that match.
func (f *File) Watched(place Place, names ...iter.Seq[string]) []Watch {
	var watched []Watch
	for _, r := range f.Rules {
		if r.Enabled && r.Place == place && r.Match == "" && f.RuleFor(r.ID(r.Queue)) == r {
			watched = append(watched, r.Bind(r.Queue))
		}
	}
	if f.patterns[place] != nil {
		watched = append(watched, f.matched(place, names)...)
	}
	slices.SortFunc(watched, func(a, b Watch) int { return strings.Compare(a.ID.Name, b.ID.Name) })
	return watched
}

// matched binds, once each, the names whose rule is an enabled match.
func (f *File) matched(place Place, names []iter.Seq[string]) (watched []Watch) {
	seen := map[string]bool{}
	for _, list := range names {
		for name := range list {
			if seen[name] {
				continue
			}
			seen[name] = true
			if r := f.RuleFor(place.ID(name)); r != nil && r.Enabled && r.Match != "" {
				watched = append(watched, r.Bind(name))
			}
		}
	}
	return watched
}

var (
	placeholder = regexp.MustCompile(`\$\{\w+\}`)
	safeText    = regexp.MustCompile(`^\w[\w.-]*$`)
)

// templates are the texts in which ${name} works.
func (r *Rule) templates() []*string {
	texts := []*string{&r.Path, &r.Script, &r.Command, &r.Upstream.Name}
	if r.Script != "" {
		for i := range r.Args {
			texts = append(texts, &r.Args[i])
		}
	}
	return texts
}

func (r *Rule) placeholders() (names []string) {
	for _, text := range r.templates() {
		if strings.Contains(*text, "${") {
			for _, found := range placeholder.FindAllString(*text, -1) {
				names = append(names, found[2:len(found)-1])
			}
		}
	}
	return names
}

// Bind applies the rule to a queue that it covers.
func (r *Rule) Bind(name string) Watch {
	w := Watch{ID: r.ID(name), Rule: r}
	if r.pattern == nil || !r.Enabled {
		return w
	}
	used := r.placeholders()
	if len(used) == 0 {
		return w
	}
	bound, groups := *r, r.pattern.groupsOf(name)
	bound.Args = slices.Clone(r.Args)
	for _, group := range used {
		text := groups[group]
		if !safeText.MatchString(text) {
			w.Unsafe = fmt.Errorf("${%s} would be %q; it may hold only letters, digits, '.', '_' and '-', "+
				"and start with neither '.' nor '-'", group, text)
			return w
		}
		for _, template := range bound.templates() {
			*template = strings.ReplaceAll(*template, "${"+group+"}", text)
		}
	}
	w.Rule = &bound
	return w
}
