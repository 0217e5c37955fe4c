package lint

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"protect/protect/rules/tomlfile"
	"protect/protect/text"
)

// Text writes problems for a person, each with its line of the file's text.
func Text(problems []Problem, written string) (lines []string) {
	source := strings.Split(written, "\n")
	for _, p := range problems {
		lines = append(lines, text.Printable(fmt.Sprintf("%s:%d: %s: %s", p.File, p.Line, p.Severity, p.Text)))
		for i := p.Line; i >= 1 && i <= min(p.Line+1, len(source)); i++ {
			line, _, _ := strings.Cut(strings.TrimSpace(source[i-1]), "\r")
			if shown := quotable(line); shown != "" {
				lines = append(lines, fmt.Sprintf("%5d | %s", i, text.Printable(text.Shorten(shown, 160))))
			}
			if line != "[[rule]]" { // which by itself tells nothing
				break
			}
		}
		if p.Hint != "" {
			lines = append(lines, "hint: "+text.Printable(p.Hint))
		}
	}
	return lines
}

var harmless = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(\[\[?[\w. ]+\]\]?\s*(#|$)|(queue|match|use|broker|vhost|servers|path|script|when|progress|for|cooldown|` +
		`restart|restart_timeout|lagging_after|silent_after|arrivals|upstream|forward_within|hours|dates|alerts\.\S+|notify|enabled|` +
		`state|log|max_restarts|timezone|timeout|events|repeat)[\s\p{Zs}]*[=＝:：])`)
})

var keyOfLine = regexp.MustCompile(`^[\w.-]+\s*=\s`)

// quotable shows a value only under a key that is known to hold no secret.
func quotable(line string) string {
	if harmless().MatchString(line) && !tomlfile.MayHoldSecret(line) {
		return strings.ReplaceAll(line, "\t", " ")
	}
	if key := keyOfLine.FindString(line); key != "" {
		return key + "…"
	}
	return ""
}

// GitHub writes problems as annotations for GitHub Actions.
func GitHub(problems []Problem) (lines []string) {
	message := strings.NewReplacer("%", "%25", "\n", "%0A")
	property := strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
	for _, p := range problems {
		written := text.Printable(p.Text)
		if p.Hint != "" {
			written += "\nhint: " + text.Printable(p.Hint)
		}
		lines = append(lines, fmt.Sprintf("::%s file=%s,line=%d::%s", p.Severity, property.Replace(text.Printable(p.File)), p.Line, message.Replace(written)))
	}
	return lines
}
