// Package text turns values into text for people, and a few words back into values.
package text

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// Printable makes foreign text safe on one line of a terminal. Control characters and
// bytes that are not UTF-8 become escapes, so nothing is hidden and nothing is lost.
func Printable(s string) string {
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			out.WriteString(s[:size])
		} else {
			quoted := strconv.QuoteToASCII(s[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return out.String()
}

// JSON writes a value as one line of JSON, or indented. Like Printable it escapes what a
// terminal would act on, which encoding/json does only below U+0020.
func JSON(value any, indent string) ([]byte, error) {
	var plain bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	err := encoder.Encode(value)
	text := make([]byte, 0, plain.Len())
	for _, r := range plain.String() {
		if r <= '~' || unicode.IsGraphic(r) {
			text = utf8.AppendRune(text, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			text = fmt.Appendf(text, `\u%04x`, unit)
		}
	}
	return text, err
}

// Shorten cuts s to at most limit bytes, between characters, and marks the cut.
func Shorten(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:max(0, limit-len("…"))], "") + "…"
}

// Count writes "1 queue" or "3 queues".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Closest returns the known word that a mistyped one most likely meant, or "".
func Closest(typed string, known []string) string {
	best, nearest := "", min(3, len(typed))
	for _, word := range known {
		if len(typed) > 2*len(word)+8 { // far from it, and perhaps very long
			continue
		}
		if d := levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(word)); d < nearest {
			best, nearest = word, d
		}
	}
	return best
}

// SlipFor is Closest for places where an unknown word may well be right. It takes two wrong letters
// for a slip of the hand only in a long word, or where they changed places.
func SlipFor(typed string, known []string) string {
	const long = 7
	letters := func(word string) []rune { return slices.Sorted(slices.Values([]rune(word))) }
	typed = strings.ToLower(typed)
	return Closest(typed, slices.DeleteFunc(slices.Clone(known), func(word string) bool {
		return len(word) < long && levenshtein.ComputeDistance(typed, word) > 1 && !slices.Equal(letters(typed), letters(word))
	}))
}
