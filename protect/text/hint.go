package text

import (
	"fmt"
	"slices"
	"strings"
)

// hinted is an error that knows what to do about it. The hint is no part of its message.
type hinted struct {
	error
	hint string
}

func (h hinted) Unwrap() error { return h.error }

// Hint adds to an error what to do about it.
func Hint(err error, format string, args ...any) error {
	return hinted{err, fmt.Sprintf(format, args...)}
}

// Hints returns, once each, the hints of an error and of all that it wraps.
func Hints(err error) (hints []string) {
	var inner []error
	switch err := err.(type) { //nolint:errorlint // this is the walk itself
	case interface{ Unwrap() error }:
		inner = []error{err.Unwrap()}
	case interface{ Unwrap() []error }:
		inner = err.Unwrap()
	}
	for _, wrapped := range inner {
		hints = append(hints, Hints(wrapped)...)
	}
	if own, ok := err.(hinted); ok && own.hint != "" { //nolint:errorlint // as above
		hints = append(hints, own.hint)
	}
	return slices.Compact(hints)
}

// OneLine writes an error and its hints for a reason or a log line.
func OneLine(err error) string {
	return strings.Join(append(strings.Split(err.Error(), "\n"), Hints(err)...), "; ")
}
