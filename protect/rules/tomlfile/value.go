package tomlfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"protect/protect/text"
)

// Value is one value of a file. A getter that meets the wrong type records a problem and
// returns the zero value; no problem quotes the value unless its caller does.
type Value struct {
	Key  string
	doc  *Document
	node *node
}

// Line returns the line of the value's key.
func (v Value) Line() int { return int(v.node.line) }

// Problem records a problem with this value. hint may be empty.
func (v Value) Problem(hint, format string, args ...any) {
	written, _ := v.node.scalar.(string)
	v.doc.Add(v.Line(), text.Shorten(fmt.Sprintf(format, args...), 500), cmp.Or(PunctuationHint(written), hint))
}

func as[T any](v Value, what, hint string) (T, bool) {
	typed, ok := v.node.scalar.(T)
	if !ok {
		v.Problem(hint, "%s must be %s", v.Key, what)
	}
	return typed, ok
}

// Exact returns a string as it was written.
func (v Value) Exact() (text string, ok bool) {
	return as[string](v, "a string", "put it in quotes")
}

// Text returns a string that is not empty, without the spaces around it.
func (v Value) Text() string {
	text, ok := v.Exact()
	if text = strings.TrimSpace(text); ok && text == "" {
		v.Problem("", "%s is empty", v.Key)
	}
	return text
}

// OneOf returns the choice that the value names, in any letter case.
func (v Value) OneOf(choices ...string) string {
	text := v.Text()
	if slices.Contains(choices, text) {
		return text
	}
	for _, choice := range choices {
		if strings.EqualFold(text, choice) {
			return choice
		}
	}
	if text != "" && !v.doc.Full() {
		v.Problem(Suggest(text, choices), "%s: there is no %q", v.Key, text)
	}
	return ""
}

// Suggest is the hint for a word that is not among the known ones.
func Suggest(word string, known []string) string {
	if len(known) == 0 {
		return "none is defined"
	}
	if len(known) > 100 || len(word) > 100 { // comparing each of many typos with each of many names would not end
		return ""
	}
	if closest := text.Closest(word, known); closest != "" {
		return fmt.Sprintf("did you mean %q?", closest)
	}
	return cmp.Or(PunctuationHint(word), "known here: "+text.Shorten(strings.Join(known, ", "), 300))
}

// Bool returns true or false.
func (v Value) Bool() bool {
	truth, _ := as[bool](v, "true or false", "write it in lower case, without quotes")
	return truth
}

// Int returns a whole number that is at least least.
func (v Value) Int(least int) int {
	n, ok := as[int64](v, "a whole number", "write it without quotes")
	if ok && n < int64(least) {
		v.Problem("", "%s must be at least %d", v.Key, least)
	}
	return int(n)
}

// Duration returns a duration, which may be zero.
func (v Value) Duration() time.Duration {
	written, ok := as[string](v, "a duration with a unit, in quotes", `such as "90s", "5m" or "2d"`)
	d, err := text.ParseDuration(written)
	if ok && err != nil {
		v.Problem("", "%s: %v", v.Key, err)
	}
	return d
}

// DurationOr is Duration for a key that also takes one word, in any letter case.
func (v Value) DurationOr(word string) (d time.Duration, isWord bool) {
	hint := fmt.Sprintf(`such as "90s", "5m" or "2d"; or write %q`, word)
	written, ok := as[string](v, "a duration with a unit, in quotes", hint)
	if strings.EqualFold(strings.TrimSpace(written), word) {
		return 0, true
	}
	d, err := text.ParseDuration(written)
	if ok && err != nil {
		v.Problem(fmt.Sprintf("write a duration, or %q", word), "%s: %v", v.Key, err)
	}
	return d, false
}

// Timeout returns a duration above zero.
func (v Value) Timeout() time.Duration {
	before := len(v.doc.problems)
	d := v.Duration()
	if d == 0 && len(v.doc.problems) == before {
		v.Problem("", "%s must be more than zero", v.Key)
	}
	return d
}

// JSON returns the value as jq would see it.
func (v Value) JSON() (value any) {
	text, err := json.Marshal(v.node.plain())
	if err != nil || json.Unmarshal(text, &value) != nil {
		v.Problem("", "%s cannot be written as JSON", v.Key)
	}
	return value
}

// IsList reports whether the value was written as a list.
func (v Value) IsList() bool { return v.node.isList() }

// Items returns the items of a list. Anything else counts as a list of one.
func (v Value) Items() []Value {
	if !v.IsList() {
		return []Value{v}
	}
	items := make([]Value, len(v.node.children))
	for i, item := range v.node.children {
		items[i] = Value{v.Key, v.doc, item}
	}
	return items
}

// Len returns the number of keys of a table, or of items of a list.
func (v Value) Len() int { return len(v.node.children) }

// Spend counts the memory that is about to be made of the value, since a short text can stand for
// much more. If it returns false, the file is refused and nothing more should be made.
func (v Value) Spend(bytes int) bool {
	if v.doc.spent+bytes > maxSpent {
		v.Problem("use fewer rules, or shorter defaults, groups, patterns and expressions",
			"up to here, the file stands for more than the limit of %d MiB in memory", maxSpent/text.MiB)
	}
	v.doc.spent = min(v.doc.spent+bytes, maxSpent+1)
	return !v.doc.Full()
}

// Size returns about how many bytes the value takes in memory.
func (v Value) Size() int { return v.node.size() }

// List reads every item of a list with get.
func List[T any](v Value, get func(Value) T) []T {
	items := v.Items()
	list := make([]T, len(items))
	for i, item := range items {
		list[i] = get(item)
	}
	return list
}

// Entries returns the values of a table whose keys the user chooses, in file order.
func (v Value) Entries() []Value {
	if !v.node.isTable() {
		v.Problem("", "%s must be a table", v.Key)
		return nil
	}
	entries := make([]Value, len(v.node.children))
	for i, entry := range v.node.children {
		entries[i] = Value{entry.key, v.doc, entry}
	}
	return entries
}

// Named returns the tables [KEY.NAME] below this one.
func (v Value) Named() []Value {
	return slices.DeleteFunc(v.Entries(), func(entry Value) bool {
		isTable := entry.node.isTable()
		if !isTable {
			entry.Problem(fmt.Sprintf("write [%s.NAME] above it", v.Key), "%s is not inside a named %s", entry.Key, v.Key)
		}
		return !isTable
	})
}

// Known returns the values of a table with the given keys, whatever their letter case.
// Any other key is a problem.
func (v Value) Known(keys []string) []Value {
	entries := v.Entries()
	known := entries[:0]
	for _, entry := range entries {
		written := entry.Key
		entry.Key = strings.ToLower(written)
		switch {
		case v.doc.Full():
			return known
		case !slices.Contains(keys, entry.Key):
			entry.Problem(Suggest(written, keys), "unknown key %q", written)
		case slices.ContainsFunc(known, func(other Value) bool { return other.Key == entry.Key }):
			entry.Problem("keys ignore letter case; spell it one way", "%s is given twice", entry.Key)
		default:
			known = append(known, entry)
		}
	}
	return known
}

// Fields maps each key of a table to the function that reads its value.
type Fields map[string]func(Value)

// Read hands each value of a table to its function, in file order.
func (v Value) Read(fields Fields) {
	for _, entry := range v.Known(slices.Sorted(maps.Keys(fields))) {
		fields[entry.Key](entry)
	}
}

// Into is the entry of Fields that stores a value: tomlfile.Into(&name, tomlfile.Value.Text).
func Into[T any](target *T, get func(Value) T) func(Value) {
	return func(v Value) { *target = get(v) }
}
