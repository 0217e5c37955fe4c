package wellformed

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"
)

const space = `[ \t\r\n]`

// form is a pattern for the start of a text. It compiles on first use, so that it costs
// other commands nothing.
func form(source string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + source + `)`) })
}

func isChar(r rune) bool {
	return r >= ' ' && r <= 0xD7FF || r == '\t' || r == '\n' || r == '\r' ||
		r >= 0xE000 && r <= 0xFFFD || r >= 0x10000 && r <= unicode.MaxRune
}

// nameStarts are the ranges beyond ASCII that may start a name.
var nameStarts = [][2]rune{
	{0xC0, 0xD6}, {0xD8, 0xF6}, {0xF8, 0x2FF}, {0x370, 0x37D}, {0x37F, 0x1FFF}, {0x200C, 0x200D},
	{0x2070, 0x218F}, {0x2C00, 0x2FEF}, {0x3001, 0xD7FF}, {0xF900, 0xFDCF}, {0xFDF0, 0xFFFD}, {0x10000, 0xEFFFF},
}

func startsName(r rune) bool {
	if r <= unicode.MaxASCII {
		return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r == '_' || r == ':'
	}
	for _, span := range nameStarts {
		if r >= span[0] && r <= span[1] {
			return true
		}
	}
	return false
}

func continuesName(r rune) bool {
	return startsName(r) || r >= '0' && r <= '9' || r == '-' || r == '.' ||
		r == 0xB7 || r >= 0x300 && r <= 0x36F || r == 0x203F || r == 0x2040
}

// leadingName returns the name that text starts with, or "".
func leadingName(text string) string {
	for at, r := range text {
		if at == 0 && !startsName(r) || !continuesName(r) {
			return text[:at]
		}
	}
	return text
}

func isName(text string) bool { return text != "" && leadingName(text) == text }

func (s *scanner) name() string {
	name := leadingName(s.rest)
	s.rest = s.rest[len(name):]
	return name
}

func (s *scanner) skip(prefix string) (found bool) {
	s.rest, found = strings.CutPrefix(s.rest, prefix)
	return found
}

func (s *scanner) skipSpace() (found bool) {
	for s.rest != "" && s.rest[0] <= ' ' { // the other control characters were refused at the start
		s.rest = s.rest[1:]
		found = true
	}
	return found
}

func (s *scanner) skipPast(end string) error {
	_, rest, found := strings.Cut(s.rest, end)
	s.rest = rest
	if !found {
		return s.expected(end)
	}
	return nil
}

func (s *scanner) expected(what string) error {
	switch {
	case s.rest != "":
		return fmt.Errorf("expected %s, but found %.12q", what, s.rest)
	case len(s.open) > 0:
		return fmt.Errorf("it ends inside <%s>", s.open[len(s.open)-1])
	}
	return fmt.Errorf("it ends before %s", what)
}
