package cli

import (
	"strings"
	"unicode/utf8"
)

// typedLine is a command line up to the cursor. A shell parser would refuse it: it may end
// inside quotes or after a backslash.
type typedLine struct {
	words    []string // without their quotes; the last is being typed, and may be empty
	quote    string   // the one that is still open
	replaced string   // the end of the line, which bash replaces with an answer
}

// readLine expands nothing. breaks are the characters after which bash starts replacing.
func readLine(text, breaks string) typedLine {
	var line typedLine
	var word []byte
	wordStart, start, quoteStart := 0, 0, 0
	for i := 0; i < len(text); i++ {
		switch char := text[i : i+1]; {
		case char == line.quote:
			line.quote = ""
		case char == `\` && line.quote != "'" && i+1 == len(text):
			text = text[:i] // all that several answers had in common
		case char == `\` && (line.quote == "" || line.quote == `"` && strings.IndexByte(activeInQuotes, text[i+1]) >= 0):
			i++
			word = append(word, text[i])
		case line.quote != "":
			word = append(word, char...)
		case char == "'" || char == `"`:
			line.quote, quoteStart = char, i+1
		case strings.ContainsAny(char, " \t\n"):
			if i > wordStart {
				line.words = append(line.words, string(word))
			}
			word, wordStart, start = nil, i+1, i+1
		default:
			if word = append(word, char...); strings.Contains(breaks, char) {
				start = i + len(strings.Trim(char, "@$")) // bash replaces these two as well
			}
		}
	}
	if line.quote != "" {
		start = quoteStart
	}
	line.words, line.replaced = append(line.words, string(word)), text[start:]
	return line
}

// finish returns the answer that makes the last word end in rest, as plain text.
func (l typedLine) finish(rest string) string {
	answer := []byte(l.replaced)
	for _, char := range []byte(rest) {
		plain := char >= utf8.RuneSelf || strings.IndexByte(plainInShell, char) >= 0
		switch {
		case l.quote == "" && !plain, l.quote == `"` && strings.IndexByte(activeInQuotes, char) >= 0:
			answer = append(answer, '\\', char)
		case l.quote == "'" && char == '\'', l.quote == `"` && char == '!':
			answer = append(answer, l.quote[0], '\\', char, l.quote[0])
		default:
			answer = append(answer, char)
		}
	}
	// bash takes a leading quote for a repeat of the open one, and drops it.
	if l.quote != "" && (len(answer) == 0 || answer[0] == l.quote[0]) {
		answer = append([]byte(l.quote), answer...)
	}
	return string(answer) + l.quote
}

const (
	activeInQuotes = "$`\"\\"
	plainInShell   = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:+%"
)
