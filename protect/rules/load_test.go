package rules

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"protect/protect/rules/tomlfile"
	"protect/protect/testkit/lab"
)

func mustParse(tb testing.TB, text string) *File {
	tb.Helper()
	file, err := Parse("rules.toml", "/etc/protect", text)
	lab.Must(tb, err)
	return file
}

// In each case the line that ends in #! is the one at fault.
func TestEachLoadErrorNamesItsLine(t *testing.T) {
	const rule = "[[rule]]\nqueue = 'Q'\n"
	const two = "[broker.a]\n[broker.b]\n"
	var manyAlerts string
	for i := range maxAlerts {
		manyAlerts += fmt.Sprintf("alerts.a%d = 'true'\n", i)
	}
	for _, c := range [][3]string{
		{"[[rules]] #!", `unknown key "rules"`, `did you mean "rule"?`},
		{rule + "sevrers = ['a'] #!\n" + rule, `unknown key "sevrers"`, `did you mean "servers"?`},
		{rule + "max_restarts = 3 #!", `unknown key "max_restarts"`, "known here: queue"},
		{rule + "Queue = 'R' #!", "queue is given twice", "letter case"},
		{"[defaults]\nqueue = 'Q' #!", `unknown key "queue"`, ""},
		{"[group.a]\nuse = ['a'] #!", `unknown key "use"`, ""},
		{"[group]\nfor = '1m' #!", "for is not inside a named group", "[group.NAME]"},
		{"[broker]\nurl = 'http://a' #!", "url is not inside a named broker", "[broker.NAME]"},
		{"ssh = 1 #!", "ssh must be a table", ""},
		{"\nmax_restarts = -1 #!", "at least 0", ""},
		{"max_restarts = '3' #!", "a whole number", "without quotes"},
		{"timezone = 'Beijing' #!", `unknown timezone "Beijing"`, "Asia/Shanghai"},
		{"\nlog = 'rules.toml' #!", "three different files", ""},
		{"state = 'x'\nlog = './x' #!", "three different files", ""},
		{"[broker.a]\nurl = 'mq:15672' #!", "must look like http://HOST:PORT", ""},
		{"[broker.a]\nurl = [] #!", "url is empty", ""},
		{"[broker.a]\nurl = [\n'http://a',\n'amqp://b', #!\n]", "must look like", ""},
		{"[broker.a]\nurl = 'http://u:p@a' #!", "must not hold a user or password", ""},
		{"[broker.a] #!\nuser = 'u'", `user "u" has no password`, "password_file"},
		{"[broker.a]\npassword = 'a'\npassword_env = 'B' #!", "give only one of", ""},
		{"[broker.a] #!\ncert_file = 'c'", "go together", ""},
		{"[broker.a]\ntimeout = '0s' #!", "more than zero", ""},
		{"[ssh]\npassword = 'x' #!", `unknown key "password"`, ""},
		{"[[rule]] #!\nfor = '1m'", "either queue or match", ""},
		{"[[rule]] #!\nqueue = 'a'\nmatch = 'b'", "either queue or match", ""},
		{"[[rule]]\nqueue = '' #!", "queue is empty", ""},
		{"[[rule]]\nqueue = 7 #!", "queue must be a string", "quotes"},
		{"[[rule]]\nqueue = 'Q ' #!", "ends with a space", "remove it"},
		{"[[rule]]\nmatch = '*_001' #!", "missing argument to repetition", "not a glob"},
		{"[[rule]]\nmatch = 'a)|(b' #!", "unexpected )", ""},
		{"[[rule]]\nmatch = '\\Qa' #!", "missing closing )", ""},
		{"[[rule]]\nmatch = '(?!a).*' #!", "match:", "no look-around"},
		{"[[rule]]\nmatch = '" + strings.Repeat("(", 20000) + "' #!", "limit of 16384 bytes", ""},
		{rule + "when = '" + strings.Repeat("[", 20000) + "' #!", "limit of 16384 bytes", ""},
		{"[group.main]\n" + rule + "use = ['mian'] #!\nservers = ['a']", `there is no group "mian"`, ""},
		{rule + "use = 'g' #!", `there is no group "g"`, "none is defined"},
		{rule + "broker = 'b' #!", `there is no "b"`, "known here: main"},
		{two + "[[rule]] #!\nqueue = 'Q'", "which broker", "a, b"},
		{rule + "notify = ['sms'] #!", `there is no "sms"`, ""},
		{rule + "for = 120 #!", "a duration with a unit", `"90s"`},
		{rule + "for = '120' #!", "not a duration", ""},
		{rule + "for = '-1m' #!", "not a duration", ""},
		{rule + "for = '99999999999d' #!", "not a duration", ""},
		{rule + "restart = 'no' #!", "true or false", "without quotes"},
		{rule + "when = '.messages >' #!", "not valid jq", ""},
		{rule + "when = '.messages ＞ 1' #!", "not valid jq", "full-width"},
		{rule + "when = 'input' #!", "not valid jq", ""},
		{rule + "alerts.x = 'nope' #!", "alerts.x is not valid jq", ""},
		{rule + "alerts.'' = 'true' #!", "no name", ""},
		{rule + manyAlerts + "alerts.last = 'true' #!", "limit of 100", ""},
		{rule + "alerts = 'true' #!", "alerts must be a table", ""},
		{rule + "command = 'x'\nservers = 'a, b' #!", "not [user@]host[:port]", "on its own"},
		{rule + "command = 'x'\nservers = ['a，b'] #!", "not [user@]host[:port]", "full-width"},
		{rule + "command = 'x'\nservers = ['-oX=y'] #!", "not [user@]host[:port]", ""},
		{rule + "command = 'x'\nservers = ['a:65536'] #!", "not [user@]host[:port]", ""},
		{rule + "args = 'restart now' #!", "one argument or several", "write a list"},
		{rule + "script = 's'\ncommand = 'c' #!", "either script or command", ""},
		{"[[rule]] #!\nqueue = 'Q'\nservers = ['a']", "no script or command", "servers = []"},
		{"[[rule]] #!\nqueue = 'Q'\nservers = ['a']\nscript = 's'", "no path", ""},
		{"[[rule]] #!\nqueue = 'Q'\ncommand = 'x ${HOME}'", "${HOME} is not a group", "$HOME"},
		{"[[rule]] #!\nmatch = '(.*)'\nscript = '${1}'", "${1} is not a group", ""},
		{rule + "upstream = { broker = 'main' } #!", "names no queue", "write upstream"},
		{rule + "upstream = { vhost = '${v}', queue = 'U' } #!", "not in its vhost", "each vhost"},
		{"[[rule]] #!\nqueue = 'Q'\nupstream.queue = 'Q'", "its own upstream", ""},
		{rule + "hours = ['6-20'] #!", "06:00-20:00", ""},
		{rule + "hours = ['06:00–20:00'] #!", "not a range", "long dash"},
		{rule + "dates = ['02-30..03-01'] #!", "03-15..10-31", ""},
	} {
		_, err := Parse("rules.toml", "/etc/protect", c[0])
		problems, _ := errors.AsType[tomlfile.Problems](err)
		above, _, _ := strings.Cut(c[0], "#!")
		line := 1 + strings.Count(above, "\n")
		if len(problems) != 1 || problems[0].Line != line || !strings.Contains(problems[0].Text, c[1]) || !strings.Contains(problems[0].Hint, c[2]) {
			t.Errorf("%.100s\ngot  %v\nwant line %d: %s, hint: %s", c[0], err, line, c[1], c[2])
		}
	}
}

func TestAllErrorsAreListedInOrder(t *testing.T) {
	_, err := Parse("r.toml", ".", "[[rule]]\nqueue = 'a'\nfor = 1\n[[rule]]\nqueue = 'b'\nfor = 2\n[defaults]\nx = 1")
	problems, _ := errors.AsType[tomlfile.Problems](err)
	var places []string
	for _, p := range problems {
		places = append(places, fmt.Sprint(p.File, ":", p.Line))
	}
	if !slices.Equal(places, []string{"r.toml:3", "r.toml:6", "r.toml:8"}) {
		t.Error(err)
	}
}

func TestNoErrorOrValueShowsASecret(t *testing.T) {
	for _, line := range []string{
		"password = Zq7731", "password = ['Zq7731']", "pasword = 'Zq7731'", "password = 7731", "password = “Zq7731”",
		"url = 'http://u:Zq7731@a'", "url = 'u:Zq7731@a'", "url = 'http://u:Zq7731#/@a'", "password = 'Zq7731'\npassword = 'Zq7731'",
		"[defaults]\nservers = ['u:Zq7731@a']",
	} {
		if _, err := Parse("r", ".", "[broker.a]\n"+line); err == nil || strings.Contains(err.Error(), "7731") {
			t.Errorf("%s: %v", line, err)
		}
	}
	file := mustParse(t, "[broker.a]\npassword = 'Zq7731'\nurl = 'http://a/?token=Zq7731'")
	if shown := fmt.Sprintf("%v %+[1]v %#[1]v %+v", *file.Brokers["a"], file.Secrets); strings.Contains(shown, "7731") {
		t.Error(shown)
	}
}

func TestChildrenGetNoSecret(t *testing.T) {
	for _, name := range []string{"MQ_SECRET", "HOOK_SECRET", PasswordEnv} {
		t.Setenv(name, "Zq7731")
	}
	t.Setenv("KEPT", "1")
	env := mustParse(t, "[broker.a]\npassword_env = 'MQ_SECRET'\n[notify.b]\nwebhook_env = 'HOOK_SECRET'").ChildEnv()
	if strings.Contains(strings.Join(env, " "), "Zq7731") || !slices.Contains(env, "KEPT=1") {
		t.Error("the environment has a secret, or lacks the rest")
	}
}

const clean = `[group.g]
servers = ["a"]
command = """
one
two"""
[[rule]] # 解码
queue = "气象"
use = ["g"]
for = "90s"
`

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	want := mustParse(t, clean).Rules[0]
	for name, text := range map[string]string{
		"Notepad":     "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":      utf16,
		"letter case": strings.NewReplacer("queue", "Queue", "[rule]", "[RULE]", `["g"]`, `["G"]`, "90s", "1M 30S").Replace(clean),
		"no lists":    strings.NewReplacer(`["a"]`, `" a "`, `["g"]`, `"g"`, "[[rule]]", "[rule]").Replace(clean),
	} {
		file, err := Load(lab.Write(t, filepath.Join(t.TempDir(), "r.toml"), text, 0o600))
		lab.Must(t, err)
		if got := file.Rules[0]; got.Queue != want.Queue || got.Line != want.Line || !slices.Equal(got.Settings(), want.Settings()) {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestOversizedFileIsRefused(t *testing.T) {
	if _, err := ReadFrom("r", strings.NewReader(strings.Repeat("#", MaxSize+1))); err == nil || !strings.Contains(err.Error(), "32 MiB") {
		t.Error(err)
	}
}

func TestAFileThatStandsForTooMuchIsRefused(t *testing.T) {
	repeated := func(n int, format string) string {
		var text strings.Builder
		for i := range n {
			fmt.Fprintf(&text, format, i)
		}
		return text.String()
	}
	const rule = "[[rule]]\nqueue = 'q%d'\n"
	longCommand := "command = '" + strings.Repeat("x", 1<<20) + "'\n"
	for want, texts := range map[string][]string{
		"limit of 512 MiB": {
			"[defaults]\n" + longCommand + repeated(600, rule),
			"[group.g]\n" + longCommand + repeated(600, rule+"use = 'g'\n"),
			repeated(10, "[[rule]]\nmatch = '%d"+strings.Repeat(".{1000}", 1000)+"'\n"),
		},
		"too many keys and values": {"a = [" + strings.Repeat("1,", 3_000_000) + "]"},
		"limit of 1000":            {repeated(1001, "[broker.b%d]\n")},
		"no more were looked for":  {repeated(5000, "key%d = 1\n")},
	} {
		for _, text := range texts {
			_, err := Parse("r", ".", text)
			if problems, _ := errors.AsType[tomlfile.Problems](err); len(problems) > 1001 || !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%.30q: got %.200v, want %s", text, err, want)
			}
		}
	}
	mustParse(t, "[defaults]\n"+longCommand+repeated(400, rule))
	mustParse(t, repeated(1000, "[broker.b%d]\n"))
}

func TestAMistypedSecretIsRemovedFromOutput(t *testing.T) {
	redact := mustParse(t, "[ssh]\npassword_file = 'Zq7731'\n[notify.a]\nwebhook_env = 'Zq7732'").Redactor()
	if got := redact("a Zq7731 b Zq7732"); got != "a [hidden] b [hidden]" {
		t.Error(got)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(clean, "气象")
	f.Add(layered, "S_a_1")
	f.Add("[notify.a]\nwebhook='http://a'\n[[rule]]\nmatch='(?<a>.)|b'\nupstream.queue='${a}'\nhours='23:00-01:00'\ndates='2-29..1-1'", "b")
	f.Fuzz(func(t *testing.T, text, queue string) {
		file, err := Parse("r.toml", ".", text)
		if err != nil {
			return
		}
		covering := file.Covering()
		for _, r := range file.Rules {
			r.Settings()
			if r.Match != "" && covering(r) == nil {
				t.Errorf("%s does not cover itself", r.Match)
			}
			if found := file.RuleFor(r.ID(queue)); found != nil {
				file.Programs(found.Bind(queue))
			}
		}
	})
}
