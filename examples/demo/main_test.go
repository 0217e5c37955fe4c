//go:build unix

package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestDemo(t *testing.T) {
	var out strings.Builder
	err := demo(&out)
	if story := regexp.MustCompile(`(?s)stand-ins.*\nSTALLED .*\nrestart AGME.*\nresolved AGME.*\nOK AGME`); err != nil || !story.MatchString(out.String()) {
		t.Errorf("%v\n%s", err, out.String())
	}
}
