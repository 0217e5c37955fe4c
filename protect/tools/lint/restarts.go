package lint

import (
	"regexp"
	"strings"

	"protect/protect/rules"
	"protect/protect/rules/tomlfile"
	"protect/protect/text"
)

func noServers(_ *subject, r *rules.Rule) []Problem {
	key := "script"
	if r.Command != "" {
		key = "command"
	}
	layer, _ := r.Origin(key)
	if layer == nil || layer.Name == "defaults" || r.Sets("servers") {
		return nil
	}
	const hint = `add servers ("local" is this machine), or servers = [] if it is only to alert`
	return []Problem{warningAt(r.Line, hint, "the rule has a %s but no servers, so it restarts nothing", key)}
}

var placeholder = regexp.MustCompile(`\$\{\w+\}`)

func oddPaths(_ *subject, r *rules.Rule) (problems []Problem) {
	for _, s := range []rules.Setting{{Key: "path", Value: r.Path}, {Key: "script", Value: r.Script}} {
		if hint := tomlfile.PunctuationHint(s.Value); hint != "" {
			problems = append(problems, warningAt(lineOf(r, s.Key), hint, "%s has a character that may not be meant", s.Key))
		}
		if strings.Contains(s.Value, "$") && strings.Contains(placeholder.ReplaceAllString(s.Value, ""), "$") {
			problems = append(problems, warningAt(lineOf(r, s.Key), "write a group of match as ${name}, and the home folder as ~/",
				"the $ in %s is taken literally", s.Key))
		}
	}
	if strings.Contains(r.Script, " ") {
		problems = append(problems, warningAt(lineOf(r, "script"), "arguments go in args",
			"the space in script is taken as part of the file's name"))
	}
	return problems
}

func longTimeout(_ *subject, r *rules.Rule) []Problem {
	if r.RestartTimeout <= rules.RestartsUntil {
		return nil
	}
	return []Problem{warningAt(lineOf(r, "restart_timeout"), "a script that takes longer is left running",
		"restart_timeout has no effect above %s, when a pass stops waiting", text.Duration(rules.RestartsUntil))}
}
