package tomlfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func firstProblem(t *testing.T, text string) Problem {
	t.Helper()
	_, _, err := Parse("f", text)
	problems, ok := errors.AsType[Problems](err)
	if !ok {
		t.Fatalf("%.60q was accepted", text)
	}
	return problems[0]
}

func TestSyntaxErrorsNameTheLineAndTheCause(t *testing.T) {
	for _, c := range []struct {
		text string
		line int
		says string
	}{
		{"a = 1\nqueue = “Q”\n", 2, "curly quotes"},
		{"a = 1\r\n\r\nservers = [\"a\"，\"b\"]\r\n", 3, "full-width punctuation"},
		{"queue ＝ \"Q\"", 1, "full-width punctuation"},
		{"queue\u00a0= \"Q\"", 1, "invisible space"},
		{"a = 1\n\ufeffb = 2", 2, "invisible space"},
		{"a = 1\n# \xbd\xe2\xc2\xeb\n", 2, "GBK"},
		{"a\x00 \x00=\x00", 1, "UTF-16"},
		{"\nmatch = \"Q_\\d+\" # 注：解码\n", 2, "single quotes"},
		{"path = \"C:\\Users\\x\"", 1, "single quotes"},
		{"for = 5m\n", 1, "go in quotes"},
		{"for = 5m # 注：解码\n", 1, "go in quotes"},
		{"servers = [DPC14]\n", 1, "go in quotes"},
		{"restart = False\n", 1, "lower case"},
		{"a = 1\nb = \"open\nc = 2\n", 2, "new lines"},
		{"[rule]\na = 1\n[rule]\n", 3, "[[rule]]"},
		{"[[rule]]\nqueue = 'a'\n\nqueue = 'b'\n", 4, "key 'rule.queue' has already been defined"},
		{"a = 1\rb = 2\r", 1, "CR alone"},
		{"a = 1\n<<<<<<< HEAD\n", 2, "git merge"},
		{"a = 1\nb = [1,\n", 2, "incomplete"},
		{"a = 1\nb = 99999999999999999999\n", 2, "not valid TOML"},
	} {
		if got := firstProblem(t, c.text); got.Line != c.line || !strings.Contains(got.String(), c.says) {
			t.Errorf("%q: got %s\nwant line %d and %q", c.text, got, c.line, c.says)
		}
	}
}

func TestSyntaxErrorsQuoteNoValue(t *testing.T) {
	for _, value := range []string{"Zq7731", `"Zq7731`, `"a\Zq7731"`, `"a" Zq7731`, "77317731773177317731773", "7731-77-31", "\"\"\"\nZq7731", "[Zq7731]", "1Zq7731"} {
		if got := firstProblem(t, "mima = "+value).String(); strings.Contains(got, "Z") || strings.Contains(got, "7731") {
			t.Errorf("%s is quoted in %s", value, got)
		}
	}
}

func TestDeepNestingIsRefused(t *testing.T) {
	const n = 200_000
	for _, text := range []string{
		"a = " + strings.Repeat("[", 40) + strings.Repeat("]", 40),
		"a = " + strings.Repeat("[", n),
		"a = " + strings.Repeat("{a=", n),
		strings.Repeat("a.", n) + "a = 1",
		"[" + strings.Repeat("a.", n) + "a]",
		"[[" + strings.Repeat("a.", n) + "a]]",
	} {
		if got := firstProblem(t, text); !strings.Contains(got.Text, "nested") {
			t.Errorf("%.20s: %s", text, got)
		}
	}
}

func lines(v Value) (found []string) {
	switch {
	case v.node.isTable():
		for _, entry := range v.Entries() {
			found = append(found, lines(entry)...)
		}
	case v.IsList():
		for _, item := range v.Items() {
			found = append(found, lines(item)...)
		}
	default:
		found = []string{fmt.Sprint(v.node.scalar, "@", v.Line())}
	}
	return found
}

const numbered = `a = 1
s = """
"""
list = [ # a comment
  "5",
  # another
  ["7"], { x = 7 },
]
[[rule]]
"q.r".s = 10
[rule.up]
b = 12
[[rule]]
"q.r".s = 14
[[rule.in]]
c = 16
`

func TestEveryValueKnowsItsLine(t *testing.T) {
	_, top, err := Parse("f", numbered)
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"1@1", "@2", "5@5", "7@7", "7@7", "10@10", "12@12", "14@14", "16@16"}
	if got := lines(top); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(numbered)
	f.Add("")
	f.Fuzz(func(t *testing.T, text string) {
		_, top, err := Parse("f", text)
		if err == nil {
			lines(top)
		} else if p := firstProblem(t, text); p.Line < 1 || p.Line > 1+strings.Count(text, "\n") {
			t.Errorf("no such line: %s", p)
		}
	})
}
