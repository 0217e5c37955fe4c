package expr

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
)

const sample = `{"name":"q","messages":25,"consumers":1,"key":"ack","arguments":{"x-max-length":9},
	"message_stats":{"ack":3,"publish":28},"consumer_details":[{"prefetch_count":10}]}`

func queue() (object map[string]any) {
	_ = json.Unmarshal([]byte(sample), &object)
	return object
}

var readers = map[string]string{
	`.messages > 10`: "[.messages]",
	`(.message_stats.ack // 0) + .["messages"]`:          "[.message_stats.ack .messages]",
	`.message_stats | .ack < .publish`:                   "[.message_stats.ack .message_stats.publish]",
	`.arguments."x-max-length"? == 9`:                    "[.arguments.x-max-length]",
	`[.consumer_details[].prefetch_count] | add > 5`:     "[.consumer_details]",
	`.message_stats[.key]`:                               "[.message_stats .key]",
	`if .consumers < 1 then true else .messages > 9 end`: "[.consumers .messages]",
	`.messages as $n | select(.consumers > 0) | $n > 1`:  "[.messages .consumers]",
	`"\(.name)" | test("q")`:                             "[.name]",
	`now - .messages * 2`:                                "[.messages]",
	`has("messages")`:                                    "all",
	`.[.key]`:                                            "all",
	`..|numbers`:                                         "all",
	`{messages}`:                                         "all",
	`.messages = 1 | length`:                             "all",
	`def now: .messages; now`:                            "all",
	`select(.messages > 1)`:                              "all",
}

func TestFields(t *testing.T) {
	for source, want := range readers {
		e := MustCompile(source)
		got := fmt.Sprint(e.Fields)
		if e.ReadsAll {
			got = "all"
		}
		if got != want {
			t.Errorf("%s reads %s, want %s", source, got, want)
		}
	}
}

// Asking the broker for only the listed fields must never change a result.
func FuzzListedFieldsAreEnough(f *testing.F) {
	for source := range readers {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		e, err := Compile(source)
		if err != nil || e.ReadsAll {
			return
		}
		whole, part := queue(), map[string]any{}
		for _, field := range e.Fields {
			if value, ok := whole[field[0]]; ok {
				part[field[0]] = value
			}
		}
		want, wantErr := e.All(whole, time.Time{})
		got, gotErr := e.All(part, time.Time{})
		a, _ := Marshal(want)
		b, _ := Marshal(got)
		if e.runaways.Load() == 0 && ((gotErr == nil) != (wantErr == nil) || !reflect.DeepEqual(a, b)) {
			t.Errorf("%s gives %s from %v, and %s from the whole", source, b, e.Fields, a)
		}
	})
}

func TestResults(t *testing.T) {
	t.Setenv("SECRET", "x")
	for source, want := range map[string]string{
		`now`: "120", `env | length`: "0", `$ENV | length`: "0", `2.50`: "2.5", `.messages * 2 * 3`: "150",
		`.messages *= 2 | .messages`: "50", `"ab" * 3 | length`: "6",
		`.absent`: "gave null", `"7"`: `gave "7", not a number`, `1, 2`: "gave 2 values", `empty`: "gave 0 values", `nan`: "not a number",
		`def f: f; f`:                               "ran too long",
		`[range(1e9)]`:                              "was stopped",
		`"x" * 1e9`:                                 "larger than the limit",
		`[1e9 * "x"]`:                               "larger than the limit",
		`.name *= 1e9`:                              "larger than the limit",
		`reduce range(99) as $_ ("x"; . + .)`:       "was stopped",
		`reduce range(99) as $_ (3; . * .)`:         "too large to multiply",
		`try (def f: f; f) catch 1`:                 "ran too long",
		`reduce range(60) as $_ (1; [.,.])`:         "not a number",
		`reduce range(60) as $_ (1; [.,.]) | error`: "error: [[[",
	} {
		n, err := MustCompile(source).Number(queue(), time.Unix(120, 0))
		if got := fmt.Sprint(n); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s = %v, %v; want %s", source, n, err, want)
		}
	}
}

func TestNumberIsNotTruth(t *testing.T) {
	if _, err := MustCompile(".messages").Bool(queue(), time.Time{}); err == nil || err.Error() != "gave 25, not true or false" {
		t.Errorf("got %v", err)
	}
}

func TestFilesAreOutOfReach(t *testing.T) {
	for _, source := range []string{`input`, `import "a" as a; 1`, `include "a"; 1`, ``, `# nothing`} {
		if _, err := Compile(source); err == nil {
			t.Errorf("%q compiled", source)
		}
	}
}

func TestRunawayStillServesOtherQueues(t *testing.T) {
	e := MustCompile(`if .messages > 0 then (def f: f; f) else false end`)
	for range 2000 {
		if _, err := e.Bool(queue(), time.Time{}); err == nil {
			t.Fatal("a loop ended")
		}
	}
	if _, err := e.Bool(map[string]any{"messages": 0}, time.Time{}); err != nil {
		t.Error(err)
	}
}

func TestEndlessValueIsNotPrinted(t *testing.T) {
	value, _ := MustCompile(`reduce range(60) as $_ (1; [.,.])`).One(nil, time.Time{})
	if _, err := Marshal(value); err == nil {
		t.Error("no error")
	}
}
