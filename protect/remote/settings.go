package remote

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// settings are the directives that apply to one host, by key.
type settings map[string][]string

// restrictions are the keys of ssh_config(5) that can make ssh refuse a server, or keep a key or
// a password from it. Each one is honoured, or else the server is refused.
var restrictions = []string{
	"casignaturealgorithms", "checkhostip", "ciphers", "globalknownhostsfile", "hostkeyalgorithms", "hostkeyalias",
	"identitiesonly", "identityagent", "kbdinteractiveauthentication", "kexalgorithms", "knownhostscommand", "macs",
	"numberofpasswordprompts", "passwordauthentication", "preferredauthentications", "pubkeyacceptedalgorithms",
	"pubkeyauthentication", "requiredrsasize", "revokedhostkeys", "userknownhostsfile",
}

// renamed holds the older names that ssh still reads.
var renamed = map[string]string{
	"challengeresponseauthentication": "kbdinteractiveauthentication",
	"pubkeyacceptedkeytypes":          "pubkeyacceptedalgorithms",
	"rsaminsize":                      "requiredrsasize",
}

func (s settings) get(key string) string {
	if len(s[key]) == 0 {
		return ""
	}
	return s[key][0]
}

func (s settings) is(key string, values ...string) bool {
	return slices.Contains(values, strings.ToLower(s.get(key)))
}

func (s settings) isSet(key string) bool { return !s.is(key, "", "none") }
func (s settings) isOn(key string) bool  { return s.is(key, "yes", "true") }
func (s settings) isOff(key string) bool { return s.is(key, "no", "false") }

// add takes in one line. As in ssh, the first value of a key wins.
func (s settings) add(key string, args []string) {
	switch {
	case key == "identityfile" || key == "certificatefile":
		if !slices.Contains(s[key], args[0]) {
			s[key] = append(s[key], args[0])
		}
	case strings.HasPrefix(key, "proxy") && (s["proxyjump"] != nil || s["proxycommand"] != nil):
	case s[key] == nil:
		s[key] = args
	}
}

// applies says whether a block is meant for a host. Of two conditions, the lesser decides.
type applies int

const (
	never applies = iota
	perhaps
	surely
)

func appliesIf(holds bool) applies {
	if holds {
		return surely
	}
	return never
}

// reading is one way through the config. ssh makes a second, final one under the host's real name.
type reading struct {
	name  string // what Host lines are compared with
	final bool
}

// configure gives the target its settings and its real host name.
func (t *target) configure(directives []directive) {
	t.apply(directives, reading{name: t.alias}, surely)
	t.host = t.hostName()
	canonicalize := t.isOn("canonicalizehostname") || t.is("canonicalizehostname", "always")
	if canonicalize || asksForFinal(directives) {
		t.apply(directives, reading{name: t.host, final: true}, surely)
	}
	if canonicalize { // DNS would tell ssh which of these names to go on with
		for _, domain := range t.settings["canonicaldomains"] {
			t.apply(directives, reading{name: t.host + "." + domain, final: true}, perhaps)
		}
	}
}

func (t *target) hostName() string {
	tokens := strings.NewReplacer("%%", "%", "%h", t.alias)
	if t.get("hostname") == "" {
		return strings.ToLower(t.alias)
	}
	return strings.ToLower(tokens.Replace(t.get("hostname")))
}

func asksForFinal(directives []directive) bool {
	return slices.ContainsFunc(directives, func(d directive) bool {
		isFinal := func(arg string) bool { return strings.EqualFold(arg, "final") }
		return d.key == "match" && slices.ContainsFunc(d.args, isFinal) || asksForFinal(d.included)
	})
}

// apply adds the lines of one file. A block that only perhaps applies is left out, and noted
// if it would have restricted the login.
func (t *target) apply(directives []directive, r reading, file applies) {
	block := file
	for _, d := range directives {
		key := cmp.Or(renamed[d.key], d.key)
		switch {
		case key == "host":
			block = min(file, appliesIf(matchAny(d.args, r.name)))
		case key == "match":
			block = min(file, t.match(d.args, r))
		case block == never:
		case key == "include":
			if slices.ContainsFunc(d.args, token().MatchString) {
				t.cannotDecide(d)
			}
			t.apply(d.included, r, block)
		case block == surely:
			t.add(key, d.args)
		case t.settings[key] == nil && slices.Contains(restrictions, key):
			t.cannotDecide(d)
		}
	}
}

func (t *target) cannotDecide(d directive) {
	t.undecided = cmp.Or(t.undecided, d.key+" "+strings.Join(d.args, " "))
}

// match judges a Match line. A test that is not known here, such as exec, perhaps holds.
func (t *target) match(args []string, r reading) applies {
	subjects := map[string]string{
		"host": t.hostName(), "originalhost": strings.ToLower(t.alias),
		"user": cmp.Or(t.get("user"), localUser()), "localuser": localUser(),
	}
	if r.final {
		subjects["host"] = r.name
	}
	result := surely
	for ; len(args) > 0; args = args[1:] {
		test, patterns, joined := strings.Cut(args[0], "=")
		test, negated := strings.CutPrefix(strings.ToLower(test), "!")
		if test == "all" || test == "final" || test == "canonical" {
			holds := test == "all" || r.final
			result = min(result, appliesIf(holds != negated))
			continue
		}
		if !joined && len(args) > 1 {
			args = args[1:]
			patterns = args[0]
		}
		if strings.HasSuffix(test, "host") {
			patterns = strings.ToLower(patterns)
		}
		if subject, known := subjects[test]; known {
			result = min(result, appliesIf(matchAny(strings.Split(patterns, ","), subject) != negated))
		} else {
			result = min(result, perhaps)
		}
	}
	return result
}

// matchAny compares a name with ssh's patterns, which know *, ? and a leading !.
func matchAny(patterns []string, name string) (found bool) {
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		matches, _ := path.Match(strings.ReplaceAll(pattern, "[", `\[`), name)
		if matches && negated {
			return false
		}
		found = found || matches
	}
	return found
}
