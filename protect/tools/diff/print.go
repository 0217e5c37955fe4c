package diff

import (
	"cmp"
	"fmt"
	"strings"

	"protect/protect/rules"
	"protect/protect/text"
)

const same = "No change in behaviour."

var titles = map[rules.Risk]string{
	rules.Lost:      "Protection lost",
	rules.Target:    "Other servers or scripts",
	rules.Threshold: "Thresholds",
	rules.Added:     "Protection added",
	rules.Other:     "Other settings",
}

// Text writes the changes for a terminal.
func Text(changes []*Change) []string { return write(changes, "", "  ", text.Printable) }

// Markdown writes the changes for a pull request. All that comes from the files is in code spans.
func Markdown(changes []*Change) []string { return write(changes, "### ", "- ", code) }

func code(written string) string {
	written, fence := text.Printable(written), "`"
	for strings.Contains(written, fence) {
		fence += fence
	}
	if len(fence) > 1 {
		written = " " + written + " "
	}
	return fence + written + fence
}

func write(changes []*Change, heading, bullet string, quote func(string) string) (lines []string) {
	if len(changes) == 0 {
		return []string{same}
	}
	for i, c := range changes {
		if i == 0 || c.Risk != changes[i-1].Risk {
			if i > 0 {
				lines = append(lines, "")
			}
			lines = append(lines, heading+titles[c.Risk])
		}
		line, most := bullet+c.describe(quote), 3
		if c.Risk == rules.Lost {
			most = 10
		}
		if len(c.Rules) > 0 {
			line += fmt.Sprintf(" (%s: %s)", text.Count(len(c.Rules), "rule"), some(c.Rules, most, quote))
		}
		if len(c.Queues) > 0 && len(c.Rules) == 0 {
			line = bullet + c.moved(most, quote)
		} else if len(c.Queues) > 0 {
			lines, line = append(lines, line), "  "+bullet+c.moved(most, quote)
		}
		lines = append(lines, line)
		if c.Note != "" {
			lines = append(lines, "  "+bullet+c.Note)
		}
	}
	return lines
}

func (c *Change) describe(quote func(string) string) string {
	switch {
	case c.Old == "" && c.New == "":
		return quote(c.Key)
	case c.Key == "now watched", strings.HasSuffix(c.Key, "] added"):
		return quote(c.Key) + ": " + quote(c.New)
	}
	return quote(c.Key) + ": " + c.arrow(quote)
}

func (c *Change) arrow(quote func(string) string) string {
	return quote(cmp.Or(c.Old, "none")) + " → " + quote(cmp.Or(c.New, "none"))
}

func (c *Change) moved(most int, quote func(string) string) string {
	what := c.describe(quote)
	if c.Key == "servers" {
		what = c.arrow(quote)
	}
	return fmt.Sprintf("%s: %s (%s)", text.Count(len(c.Queues), "queue"), what, some(c.Queues, most, quote))
}

func some(names []string, most int, quote func(string) string) string {
	var shown []string
	for _, name := range names[:min(most, len(names))] {
		shown = append(shown, quote(name))
	}
	if len(names) > most {
		shown = append(shown, "…")
	}
	return strings.Join(shown, ", ")
}
