package importer

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"protect/protect/rules"
	"protect/protect/testkit/lab"
	"protect/protect/tools/lint"
)

// converted returns "QUEUE SERVER PATH SCRIPT" for each program, and the problems. The rules must lint clean.
func converted(t *testing.T, script string) (programs []string, left string) {
	t.Helper()
	toml, problems, err := Script("old.sh", script)
	if err != nil {
		return nil, err.Error()
	}
	file, err := rules.Parse("new.toml", t.Name(), toml)
	if err != nil {
		t.Fatalf("%v\nin the rules for\n%s", err, script)
	}
	if found := lint.Check(file); len(found) > 0 && len(file.Rules) > 0 {
		t.Fatalf("%v\nin the rules for\n%s", found, script)
	}
	for _, r := range file.Rules {
		for _, server := range r.Servers {
			programs = append(programs, strings.Join([]string{r.Queue, server, r.Path, r.Script}, " "))
		}
	}
	return programs, problems.Error()
}

func short(script string) string { return strings.ReplaceAll(script, "PM", function) }

func TestCallsThatTheTextDecidesAreConverted(t *testing.T) {
	const q, both = "Q a /p s", "Q a /p s; Q b /p s"
	for script, want := range map[string]string{
		`PM "Q" 'a' b /p/ s`:                            both,
		`PM Q "a, b" /p s >/dev/null 2>&1 &`:            both,
		"PM Q a \\\r\n  /p s\r\n#PM R a /p s\r\n":       q,
		"PM Q a /p s\nPM Q b /p s\nPM Q a /p s":         both,
		`S="a b"; export D=/; PM Q $S "${D}p" s`:        both,
		`S=(a); S+=(b); PM Q "${S[@]}" /p s`:            both,
		`F=s.sh; D=/x; D=/p; PM Q a $D ${F%.sh}`:        q,
		`D=/p; (D=/x); echo | D=/y; PM Q a $D s`:        q,
		`for n in {1..2}; do PM Q$n a /p s; done`:       "Q1 a /p s; Q2 a /p s",
		`f() { PM $1 a /p s; }; main() { f Q; }; main`:  q,
		`D=/p; f() { local D=/x; }; f; PM Q a $D s`:     q,
		`[ -e lock ] && exit; time PM Q a /p s | tee x`: q,
		`PM Q a /p s || echo "PM failed"`:               q,
		`C=PM; $C Q a /p s`:                             q,
		": <<END\nPM R a /p s\nEND\nPM Q a /p s":        q,
		`rm /tmp/PM.lock; export -f PM; PM Q a /p s`:    q,
		`PM 气象 u@a:2222 "/数据 目录" s`:                     "气象 u@a:2222 /数据 目录 s",
	} {
		if got, left := converted(t, short(script)); strings.Join(got, "; ") != want || left != "" {
			t.Errorf("%s\ngot %q, want %s\n%s", script, got, want, left)
		}
	}
}

func TestEveryOtherCallIsReported(t *testing.T) {
	for script, want := range map[string]string{
		"if x; then\nPM Q a /p s\nfi":                                "condition or loop on line 1",
		"while true; do\nPM Q a /p s\ndone":                          "condition or loop on line 1",
		"case $1 in x)\nPM Q a /p s;; esac":                          "condition or loop",
		"x &&\nPM Q a /p s":                                          "before &&",
		"f() {\nPM Q a /p s; }":                                      "never called",
		"f() {\nPM Q a /p s; }; if x; then f; fi":                    "condition or loop on line 2",
		"f() { x || return\nPM Q a /p s; }; f":                       "the return on line 1",
		"f() {\nPM Q a /p s; }; if x; then f() { :; }; fi; f":        "condition or loop",
		"exit 0\nPM Q a /p s":                                        "the exit on line 1",
		"for q in Q R; do x && continue\nPM $q a /p s; done":         "the continue on line 1",
		"for q in $(cat list); do\nPM $q a /p s; done":               "not over a plain list",
		"for q in *.q; do\nPM $q a /p s; done":                       "not over a plain list",
		"\nPM Q a $HOME s":                                           "$HOME is not known",
		"\nPM Q a ${D:-/p} s":                                        "$D is not known",
		"\nPM $1 a /p s":                                             "$1 is not known",
		"\nPM Q a ~/p s":                                             "home folder",
		"\nPM Q `hostname` /p s":                                     "result of a command",
		"D=/p; if x; then D=/x; fi\nPM Q a $D s":                     "$D is not known",
		"D=/p; read D\nPM Q a $D s":                                  "$D is not known",
		"D=/p; . settings\nPM Q a $D s":                              "$D is not known",
		"N=1; ((N++))\nPM Q$N a /p s":                                "$N is not known",
		"D=/p; PM() { D=$3; }; PM R a /x s\nPM Q a $D s":             "$D is not known",
		"declare -u D=/p\nPM Q a $D s":                               "$D is not known",
		"f() { shift\nPM $1 a /p s; }; f R Q":                        "$1 is not known",
		"\neval \"PM Q a /p s\"":                                     "another command",
		"\nssh a <<END\nPM Q a /p s\nEND":                            "another shell",
		"\nalias p=PM\np Q a /p s":                                   "another command",
		"\nx=$(PM Q a /p s)":                                         "command substitution",
		"\nPM Q /p s":                                                "3 arguments",
		"\nPM Q '' /p s":                                             "empty",
		"\nPM 'Q ' a /p s":                                           "stray space",
		"\nPM Q local /p s":                                          "host name here",
		"\nPM Q a /p s restart":                                      "not [user@]host[:port]",
		"\nPM Q a /p 's restart'":                                    "shell on the server",
		"\nPM Q a '$HOME/p' s":                                       "shell on the server",
		"\nPM a%2Fb a /p s":                                          "for a URL",
		"PM Q a /x s\nPM Q a /p s":                                   "line 1 has another path",
		"\nPM “Q” “a” “/p” “s”":                                      "curly quotes",
		"\nPM Q a，b /p s":                                            "full-width",
		"\nPM\u3000Q a /p s":                                         "invisible space",
		"\nProtect_Messages Q a /p s":                                "not spelt",
		"\nPM \"Q a /p s":                                            "not valid shell",
		"\n# \xbd\xe2\xc2\xeb\nPM Q a /p s":                          "--encoding gbk",
		"PM R a /x s; if x; then exit; fi\nPM Q a /p s":              "the exit on line 1",
		"PM R a /x s; for i in 1; do break; exit; done\nPM Q a /p s": "the exit on line 1",
	} {
		got, left := converted(t, short(script))
		if slices.Contains(got, "Q a /p s") || !strings.HasPrefix(left, "old.sh:2: ") || !strings.Contains(left, want) {
			t.Errorf("%s\nconverted %q, and said: %s\nwant: %s", script, got, left, want)
		}
	}
}

func TestEndlessScriptsAreCutShort(t *testing.T) {
	for _, script := range []string{
		"f() { f; f; f; }; f",
		"f() { (f); (f); (f); }; f",
		"for a in {1..999}; do for b in {1..999}; do for c in {1..999}; do :; done; done; done",
		"a=x; for i in {1..99999}; do a=$a$a; b=$a; done",
		strings.Repeat("( ", 100_000),
	} {
		if got, left := converted(t, script); got != nil || left == "" {
			t.Errorf("%.40s: %v", script, got)
		}
	}
}

func randomScript(random *rand.Rand, depth int, calls *int) string {
	var lines []string
	for range 1 + random.IntN(4) {
		*calls++
		forms := []string{
			"PM Q#$V $S /p/$V s", "PM Q# a b /p s$V", "V=v#", "S='a# b'", "V+=x", "export V=e#", "unset V", "W=$V; V=w$W",
			"(BODY)", "{ BODY; } | cat", "if $YES; then BODY; fi", "$YES && { BODY; }", "for V in x y; do BODY; done",
			"f#() { local V=$1; BODY; }; f# l#", "f#() { BODY; }", "f#() { BODY; $YES && return; BODY; }; f#",
			"for i in 1 2; do BODY; $YES || break; BODY; done", "while $YES; do BODY; break; done",
		}
		if depth == 0 {
			forms = forms[:8]
		}
		line := strings.ReplaceAll(forms[random.IntN(len(forms))], "#", fmt.Sprint(*calls))
		for strings.Contains(line, "BODY") {
			line = strings.Replace(line, "BODY", randomScript(random, depth-1, calls), 1)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

// Whatever the conditions, bash makes every call that was converted; and no other, unless one was reported.
func TestAgreesWithBash(t *testing.T) {
	bash, random, whole := lab.Need(t, "bash", "bash"), rand.New(rand.NewPCG(5, 6)), 0
	const record = `PM() { local s; for s in "${@:2:$#-3}"; do echo "$1 $s ${*: -2}"; done; }` + "\nV=v; S=s\n"
	for range 150 {
		script := short(record + randomScript(random, 2, new(0)) + "\nPM last a /p/$V s")
		got, left := converted(t, script)
		for _, yes := range []string{"YES=true", "YES=false"} {
			cmd := exec.Command(bash, "-c", script)
			cmd.Env = []string{yes, "PATH=/usr/bin:/bin"}
			out, _ := cmd.Output()
			made := map[string]bool{}
			for line := range strings.Lines(string(out)) {
				made[strings.TrimSpace(line)] = true
			}
			if slices.ContainsFunc(got, func(p string) bool { return !made[p] }) || left == "" && len(got) != len(made) {
				t.Fatalf("%s\nwith %s, bash made %q\nconverted %q\n%s", script, yes, slices.Sorted(maps.Keys(made)), got, left)
			}
		}
		if left == "" {
			whole++
		}
	}
	if whole < 30 {
		t.Errorf("only %d scripts were converted whole", whole)
	}
}

func FuzzScript(f *testing.F) {
	random := rand.New(rand.NewPCG(7, 8))
	for range 10 {
		f.Add(short("V=v; S=(a b) # 注\n" + randomScript(random, 2, new(0))))
	}
	f.Fuzz(func(t *testing.T, script string) { converted(t, script) })
}
