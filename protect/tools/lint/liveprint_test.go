package lint

import (
	"fmt"
	"strings"
	"testing"
)

func TestEighteenBrokenServersFitOneScreen(t *testing.T) {
	var refused, incomplete []Problem
	for i := range 18 {
		name := fmt.Sprintf("DPC%02d", i+1)
		refused = append(refused, Problem{Severity: Error, Subject: name, Text: "cannot log in to " + name + ": key refused", Hint: "check it"})
		incomplete = append(incomplete, Problem{Severity: Error, Subject: name, Text: "2 cannot start", Details: []string{"a", "b"}})
	}
	if got := OneScreen(refused); len(got) != 1 || !strings.HasPrefix(got[0].Details[0], "the same for DPC02, DPC03") {
		t.Error(got)
	}
	if got := OneScreen(incomplete); len(got) != 18 || got[17].Details != nil || got[17].Text != "2 cannot start, such as a" {
		t.Error(got)
	}
}
