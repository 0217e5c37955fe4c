package lastgood

import (
	"errors"
	"fmt"
	"regexp"

	"protect/protect/rules/tomlfile"
	"protect/protect/text"
)

var (
	quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*(?:"|$)`)
	// harmless is a word such as a key, or something as short as a duration.
	harmless = regexp.MustCompile(`^"(?:[\pL_ ]{1,24}|.{0,6})"$`)
)

// Reason says why the file was refused, in words that may go to a chat. A secret that is new in
// the broken file is not known as one, so little of what the error quotes is passed on.
func (r *Rules) Reason() string {
	why := r.Refused.Error()
	if problems, ok := errors.AsType[tomlfile.Problems](r.Refused); ok {
		first := problems[0]
		why = fmt.Sprintf("%s:%d: %s", first.File, first.Line, quoted.ReplaceAllStringFunc(first.Text, hideUnlessHarmless))
		if len(problems) > 1 {
			why += ", and " + text.Count(len(problems)-1, "more problem")
		}
	}
	return "the rules do not load, so the last that did are used: " + r.Redactor()(why)
}

func hideUnlessHarmless(quotation string) string {
	if harmless.MatchString(quotation) {
		return quotation
	}
	return `"…"`
}
