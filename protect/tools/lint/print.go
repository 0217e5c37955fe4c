package lint

import (
	"fmt"
	"regexp"
	"strings"

	"protect/protect/rules"
	"protect/protect/rules/tomlfile"
	"protect/protect/text"
)

// Text writes problems for a person, each with its line of the file's text.
func Text(problems []Problem, written string) (lines []string) {
	source := linesAt(problems, written)
	for _, p := range problems {
		lines = append(lines, text.Printable(fmt.Sprintf("%s:%d: %s: %s", p.File, p.Line, p.Severity, p.Text)))
		for i := p.Line; i <= p.Line+1; i++ {
			line, _, _ := strings.Cut(strings.TrimSpace(source[i]), "\r")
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

// linesAt returns the start of each line that has a problem, and of the line after it.
func linesAt(problems []Problem, written string) map[int]string {
	const enough = 1000
	source := map[int]string{}
	for _, p := range problems {
		source[p.Line] = ""
		source[p.Line+1] = ""
	}
	number := 0
	for line := range strings.Lines(written) {
		number++
		if _, wanted := source[number]; wanted {
			source[number] = text.Shorten(line, enough)
		}
	}
	return source
}

var (
	header    = regexp.MustCompile(`^\[\[?[\w. ]+\]\]?\s*(#|$)`)
	setting   = regexp.MustCompile(`^(\w+|(?i:alerts)\.\S+)[\s\p{Zs}]*[=＝:：]`)
	ownTables = regexp.MustCompile(`^(?i:broker|notify)\b.*\{`) // as keys of a rule, these two take no table
	keyOfLine = regexp.MustCompile(`^[\w.-]+\s*=\s`)
)

// quotable shows a value only under a key that is known to hold no secret. The line may also have
// a comment or a mistake, so it is held back if anything else on it looks secret.
func quotable(line string) string {
	isOpen := header.MatchString(line)
	if key := setting.FindStringSubmatch(line); key != nil {
		isOpen = rules.IsOpen(strings.ToLower(key[1])) && !ownTables.MatchString(line)
	}
	if isOpen && !tomlfile.MayHoldSecret(line) {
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
		file := property.Replace(text.Printable(p.File))
		lines = append(lines, fmt.Sprintf("::%s file=%s,line=%d::%s", p.Severity, file, p.Line, message.Replace(written)))
	}
	return lines
}
