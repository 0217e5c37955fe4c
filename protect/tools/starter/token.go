package starter

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// token is a piece of a queue's name.
type token struct {
	text string
	kind tokenKind
}

type tokenKind int

const (
	mark tokenKind = iota // one character between the others, such as a dot
	word
	number
	uuid
	hex
)

const (
	uuidPattern = `[0-9a-fA-F-]{36}`
	shortestHex = 12 // a container's name
)

var uuidAtStart = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`)

func tokenize(name string) (tokens []token) {
	for name != "" {
		t := firstToken(name)
		tokens = append(tokens, t)
		name = name[len(t.text):]
	}
	return tokens
}

func firstToken(name string) token {
	first, size := utf8.DecodeRuneInString(name)
	digits := leading(name, func(r rune) bool { return r >= '0' && r <= '9' })
	hexDigits := leading(name, func(r rune) bool { return unicode.Is(unicode.ASCII_Hex_Digit, r) })
	switch {
	case len(hexDigits) == 8 && uuidAtStart.MatchString(name):
		return token{uuidAtStart.FindString(name), uuid}
	case len(hexDigits) >= shortestHex && hexDigits != digits:
		return token{hexDigits, hex}
	case digits != "":
		return token{digits, number}
	case isHan(first): // Chinese has no spaces, and most of its words have two characters
		if next, nextSize := utf8.DecodeRuneInString(name[size:]); isHan(next) {
			size += nextSize
		}
		return token{name[:size], word}
	case unicode.IsLetter(first):
		return token{firstWord(name), word}
	}
	return token{name[:size], mark}
}

// firstWord also ends where a capital follows a small letter, as in OrderCreated.
func firstWord(name string) string {
	afterSmall := false
	return leading(name, func(r rune) bool {
		goesOn := (unicode.IsLetter(r) || unicode.IsMark(r)) && !isHan(r) && (!afterSmall || !unicode.IsUpper(r))
		afterSmall = unicode.IsLower(r)
		return goesOn
	})
}

func isHan(r rune) bool { return r > unicode.MaxLatin1 && unicode.Is(unicode.Han, r) }

func leading(s string, belongs func(rune) bool) string {
	return s[:len(s)-len(strings.TrimLeftFunc(s, belongs))]
}

func (t token) isID() bool { return t.kind == uuid || t.kind == hex }

func (t token) isOneOf(words []string) bool {
	return t.kind == word && slices.Contains(words, strings.ToLower(t.text))
}

// pattern matches the token and, if it is a number or an identifier, any other of its kind.
func (t token) pattern() string {
	switch t.kind {
	case number:
		return `\d+`
	case uuid:
		return uuidPattern
	case hex:
		return `[0-9a-fA-F]+`
	}
	return literal(t.text)
}

func patternOf(tokens []token) string {
	var pattern strings.Builder
	for _, t := range tokens {
		pattern.WriteString(t.pattern())
	}
	return pattern.String()
}

// literal matches just the text. Anyone who can declare a queue chooses that, so what could end a
// TOML string, act on a terminal or be dropped as a stray space is written as a number.
func literal(text string) string {
	var pattern strings.Builder
	for _, r := range regexp.QuoteMeta(text) {
		if r == '\'' || r == ' ' || r == utf8.RuneError || !unicode.IsPrint(r) {
			fmt.Fprintf(&pattern, `\x{%x}`, r)
		} else {
			pattern.WriteRune(r)
		}
	}
	return pattern.String()
}
