package expr

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/itchyny/gojq"
)

const sample = `{"name":"q","messages":25,"consumers":1,"key":"ack","arguments":{"x-max-length":9},
	"message_stats":{"ack":3,"publish":28},"consumer_details":[{"prefetch_count":10}]}`

func queue() (object map[string]any) {
	_ = json.Unmarshal([]byte(sample), &object)
	return object
}

var readers = map[string]string{
	`.messages > 10`: "[.messages]",
	`(.message_stats.ack // 0) + .["messages"]`:                           "[.message_stats.ack .messages]",
	`.message_stats | .ack < .publish`:                                    "[.message_stats.ack .message_stats.publish]",
	`.arguments."x-max-length"? == 9`:                                     "[.arguments.x-max-length]",
	`[.consumer_details[].prefetch_count] | add > 5`:                      "[.consumer_details]",
	`.message_stats[.key]`:                                                "[.message_stats .key]",
	`if .consumers < 1 then true else .messages > 9 end`:                  "[.consumers .messages]",
	`.messages as $n | select(.consumers > 0) | $n > 1`:                   "[.consumers .messages]",
	`"\(.name)" | test("q")`:                                              "[.name]",
	`now - .messages * 2`:                                                 "[.messages]",
	`has("messages")`:                                                     "[.messages]",
	`.message_stats | has("ack")`:                                         "[.message_stats]",
	`(.message_stats // {}).ack`:                                          "[.message_stats.ack]",
	`.message_stats // {} | .ack // 0`:                                    "[.message_stats.ack]",
	`(.message_stats // {ack: 1}).ack`:                                    "[.message_stats]",
	`(try .message_stats).ack`:                                            "[.message_stats.ack]",
	`try .message_stats.ack catch 0`:                                      "[.message_stats.ack]",
	`.message_stats?.ack?`:                                                "[.message_stats.ack]",
	`.message_stats as $s | $s.ack`:                                       "[.message_stats.ack]",
	`. as $q | .consumers | $q.messages > .`:                              "[.messages .consumers]",
	`. as {message_stats: {$ack}, "messages": $n} | $ack < $n`:            "[.message_stats.ack .messages]",
	`.messages as $n | (.consumers as $n | $n) + $n`:                      "[.consumers .messages]",
	`.name as $n | "q" | test($n)`:                                        "[.name]",
	`.name as $n | "q" | {$n}`:                                            "[.name]",
	`.name as $n | 1 | def f: $n; f`:                                      "[.name]",
	`.name as $n | {} | .a = $n`:                                          "[.name]",
	`getpath(["message_stats", "ack"])`:                                   "[.message_stats.ack]",
	`getpath([.key])`:                                                     "all",
	`any(.consumer_details[]; .prefetch_count == 0)`:                      "[.consumer_details]",
	`reduce .consumer_details[] as $c (.messages; . + $c.prefetch_count)`: "[.consumer_details .messages]",
	`first(.message_stats).ack`:                                           "[.message_stats.ack]",
	`@uri "a\(.name)"`:                                                    "[.name]",
	`.message_stats."\(.key)"`:                                            "[.message_stats .key]",
	`. as $q | 1 | $q`:                                                    "all",
	`.[.key]`:                                                             "all",
	`..|numbers`:                                                          "all",
	`{messages, n: .name}`:                                                "[.messages .name]",
	`.messages = 1 | length`:                                              "all",
	`def now: .messages; now`:                                             "all",
	`select(.messages > 1)`:                                               "all",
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

func TestWhatGrowsInALoopIsStopped(t *testing.T) {
	for _, growth := range []string{
		`"x"; . + .`, `[1]; . + .`, `"x"; "\(.)\(.)"`, `"x"; [., .] | add`, `"x"; [., .] | join("")`, `[1]; [., .] | flatten`,
		`"x"; . += .`, `[1]; .[0:0] = .`, `"x"; [., .] | tojson`, `"x"; [., .] | @text`, `"xxxx"; @base64`, `"x"; @json "\(.)\(.)"`,
		`"ab"; . as $s | split("") | join($s)`, `"ab"; . as $s | gsub("a|b"; $s)`, `[1]; .[length * 2] = 1`,
		`"x"; try (. + .) catch .`, `"x"; def twice: . + .; twice`, `"x"; {"\(.)\(.)": 1} | keys[0]`,
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := MustCompile("reduce range(99) as $_ ("+growth+")").All(nil, time.Time{})
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; err == nil || !strings.Contains(err.Error(), "was stopped") || used > 8*maxMemory {
			t.Errorf("%s: %v, after %d MiB", growth, err, used>>20)
		}
	}
}

func TestManyCopiesOfALongTextAreNotJoined(t *testing.T) {
	for _, joining := range []string{`add`, `join("")`, `tojson`, `@csv`, `"\(.)"`, `.[] += "y"`} {
		_, err := MustCompile(`("x" * 1e6) as $s | [range(1e4) | $s] | `+joining).All(nil, time.Time{})
		if err == nil || !strings.Contains(err.Error(), "was stopped") {
			t.Errorf("%s: %v", joining, err)
		}
	}
}

func TestMemoryThatOthersTakeIsNotCounted(t *testing.T) {
	limits := newBudget(0)
	iter := MustCompile(`range(100) | tostring`).code.RunWithContext(limits, nil, 0, limits)
	var taken []byte
	for range 100 {
		taken = make([]byte, maxMemory/32)
		iter.Next()
	}
	if limits.memory == 0 || limits.memory > 10_000 {
		t.Errorf("%d bytes were counted, beside pieces of %d", limits.memory, len(taken))
	}
}

func inPlainJQ(t *testing.T, source string) (outputs []any, failed bool) {
	query, err := gojq.Parse(source)
	if err != nil {
		t.Fatal(source, err)
	}
	for iter := query.Run(queue()); ; {
		output, more := iter.Next()
		if _, failed = output.(error); failed || !more {
			return outputs, failed
		}
		outputs = append(outputs, output)
	}
}

func TestGuardsChangeNoResult(t *testing.T) {
	sources := []string{
		`del(.consumer_details[] | select(.prefetch_count > 1))`, `(.message_stats | first(.ack, .publish)) += (1, 2)`, `[paths(numbers)]`,
		`path(getpath(["a", "b"]) | select(true).c)`, `.message_stats |= with_entries(.value *= 2)`, `pick(.message_stats.ack)`,
		`[.name, 1, null] | join("-", "+")`, `.name | gsub("(?<c>q)"; "\(.c)\(.c)", "z")`, `@base64 "a\(.name)b" | @base64d`, `@json`,
		`{"k\(.name)": 1, "name"} | keys[0]`, `label $out | (1, break $out, 2)`, `.name | tonumber?`, `def f($a; g): $a + g; f(1; .messages)`,
		`def add: 1; add`, `[limit(3; repeat(1))] - [2]`, `(1, 2) * (3, 4) + (5, 6)`, `"a,b" / ","`, `.a //= 3 | .a -= 1 | .a`, `-length`,
		`walk(if type == "number" then . + 1 end)`, `to_entries[0].key`, `"\("x")\(1, 2)"`, `.name + 1`, `.[("na" + "me")]`,
	}
	for source := range readers {
		if !strings.HasPrefix(source, "now") {
			sources = append(sources, source)
		}
	}
	for _, source := range sources {
		want, failed := inPlainJQ(t, source)
		got, err := MustCompile(source).All(queue(), time.Time{})
		if failed != (err != nil) || gojq.Compare(got, want) != 0 {
			t.Errorf("%s gives %v, %v; want %v", source, got, err, want)
		}
	}
}

func TestShortcutsAgreeWithJQ(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(list string) string { words := strings.Fields(list); return words[random.IntN(len(words))] }
	var generate func(depth int) string
	generate = func(depth int) string {
		if depth == 0 || random.IntN(4) == 0 {
			return pick(`.messages .consumers .absent .name .name.x .message_stats .ack .message_stats.ack .["messages"] .consumer_details
				0 1 3 2.5 0.1 9007199254740991 9007199254740993 1e999 null true false "q" ""`)
		}
		return "(" + generate(depth-1) + " " + pick("+ + - * / == != < <= > >= and or // |") + " " + generate(depth-1) + ")"
	}
	taken := 0
	for range 10000 {
		source := generate(3)
		query, _ := gojq.Parse(source)
		short := shortcutOf(query)
		if short == nil {
			continue
		}
		if got, sure := short(queue()); sure {
			taken++
			if want, failed := inPlainJQ(t, source); failed || gojq.Compare([]any{got}, want) != 0 {
				t.Errorf("%s gives %v, want %v", source, got, want)
			}
		}
	}
	if taken < 3000 {
		t.Errorf("only %d expressions had a shortcut", taken)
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

func BenchmarkEvaluate(b *testing.B) {
	input, now := queue(), time.Now()
	for name, source := range map[string]string{
		"default":  `.messages > 10`,
		"counters": `.consumers < 1 or (.message_stats | .ack + .deliver_no_ack // 0) * 2 < .messages`,
		"list":     `any(.consumer_details[]; .prefetch_count == 0)`,
	} {
		e := MustCompile(source)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := e.Bool(input, now); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
