//go:build unix

package cli

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mvdan.cc/sh/v3/shell"

	"protect/protect/testkit/lab"
	"protect/protect/text"
)

func TestFrameScripts(t *testing.T) { runScripts(t, "frame", nil) }

// Each case is what is typed after the command's name, and the argument that it must become.
var completionCases = [][2]string{
	{"pla\t", "plain.R001_001"},
	{"spa\t", "space  bar"},
	{"sub\t", "sub$(touch ran)`touch ran`;touch ran"},
	{"'sub\t", "sub$(touch ran)`touch ran`;touch ran"},
	{"\"sub\t", "sub$(touch ran)`touch ran`;touch ran"},
	{"quo\t", `quote"'\ !! '`},
	{"'quo\t", `quote"'\ !! '`},
	{"\"quo\t", `quote"'\ !! '`},
	{"\\'l\t", "'lead"},
	{"地\t", "地面 观测"},
	{"glo\t", "glob*?[a]{b,c}~#&|<>"},
	{"col:o\t", "col:on=x@y"},
	{"col:on=x@\t", "col:on=x@y"},
	{"two\\ w\t", "two words"},
	{"--rules oth\t els\t", "elsewhere"},
	{"--rules=oth\t els\t", "elsewhere"},
}

// TestCompletionInShells presses Tab and Enter in real shells, where protect is a function
// that records its last argument.
func TestCompletionInShells(t *testing.T) {
	const library = "/usr/share/bash-completion/bash_completion"
	for name, s := range map[string]struct{ shell, setup, command string }{
		"bash": {"bash --norc", `eval "$(protect completion bash)"`, "protect"},
		"sudo": {"bash --norc", ". " + library + `; eval "$(protect completion bash)"; sudo() { "$@"; }`, "sudo protect"},
		"zsh":  {"zsh -f", `protect completion zsh >_protect; fpath+=($PWD); autoload compinit; compinit -u -D`, "protect"},
	} {
		t.Run(name, func(t *testing.T) {
			program := strings.Fields(s.shell)[0]
			lab.Need(t, program, program)
			if _, err := os.Stat(library); err != nil && name == "sudo" {
				lab.Skip(t, "bash-completion is not installed: sudo apt-get install bash-completion")
			}
			dir, text := t.TempDir(), ""
			for _, c := range completionCases {
				text += fmt.Sprintf("[[rule]]\nqueue = %q\n", c[1])
			}
			lab.Write(t, dir+"/rules.toml", strings.ReplaceAll(text, "elsewhere", "here"), 0o644)
			lab.Write(t, dir+"/other.toml", text, 0o644)
			tmux := startTmux(t, dir, s.shell)
			enter := func(keys, result string) string {
				tmux("send-keys", "-l", keys+"\r")
				var got []byte
				lab.Eventually(t, time.Minute, "the shell to run "+keys, func() bool {
					got, _ = os.ReadFile(filepath.Join(dir, result))
					return strings.HasSuffix(string(got), "\n")
				})
				return strings.TrimSuffix(string(got), "\n")
			}
			enter(s.setup+`; n=0; protect() { printf '%s\n' "${@: -1}" >got$((n++)); }; echo >ready`, "ready")
			for i, c := range completionCases {
				if got := enter(s.command+" check "+c[0], fmt.Sprint("got", i)); got != c[1] {
					t.Errorf("%q became %q, want %q", c[0], got, c[1])
				}
			}
			if _, err := os.Stat(dir + "/ran"); err == nil {
				t.Error("a queue's name was run")
			}
		})
	}
}

func startTmux(t *testing.T, dir, command string) func(...string) {
	program := lab.Need(t, "tmux", "tmux")
	tmux := func(args ...string) {
		cmd := exec.Command(program, append([]string{"-u", "-f", os.DevNull, "-S", "tmux"}, args...)...)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "LC_ALL=C.UTF-8", "HISTFILE="}
		out, err := cmd.CombinedOutput()
		if err != nil || t.Failed() && len(out) > 0 {
			t.Errorf("tmux %v: %v\n%s", args, err, out)
		}
	}
	tmux("new-session", "-d", "-x", "200", "-y", "60", "sh", "-c", "exec "+command)
	t.Cleanup(func() {
		tmux("capture-pane", "-p")
		tmux("kill-session")
	})
	return tmux
}

// FuzzCompletionLine finishes a name from any point in any quoting, and has a shell parser read it back.
func FuzzCompletionLine(f *testing.F) {
	for i, c := range completionCases {
		for quote := range 3 {
			f.Add(c[1], uint(i), uint(quote))
		}
	}
	f.Fuzz(func(t *testing.T, name string, cut, quoting uint) {
		readLine(name, "=:@")
		if name == "" || name != text.Printable(name) {
			return
		}
		quote, head := []string{"", "'", `"`}[quoting%3], string([]rune(name)[:cut%uint(len([]rune(name)))])
		typed := "protect " + quote
		if head != "" {
			typed = "protect " + quote + strings.TrimSuffix(typedLine{quote: quote, replaced: "x"}.finish(head)[1:], quote)
		}
		line := readLine(typed, "=:@")
		if last := line.words[len(line.words)-1]; last != head {
			t.Fatalf("%s was read as %q, want %q", typed, last, head)
		}
		kept, answer := strings.TrimSuffix(typed, line.replaced), line.finish(name[len(head):])
		if quote != "" {
			answer = strings.TrimPrefix(answer, quote) // as bash does
		}
		if got, err := shell.Fields(kept+answer, nil); err != nil || len(got) != 2 || got[1] != name {
			t.Fatalf("%s%s means %q (%v), want %q", kept, answer, got, err, name)
		}
	})
}

func TestCompletionAfterASharedBackslash(t *testing.T) {
	if got := readLine(`protect check a\`, "").finish(" b"); got != `a\ b` {
		t.Errorf("got %s", got)
	}
}

func BenchmarkCompletion5000Rules(b *testing.B) {
	var text strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&text, "[[rule]]\nqueue = \"Q%04d\"\nservers = [\"DPC14\", \"DPC15\"]\npath = \"/opt\"\nscript = \"%[1]d.sh\"\n", i)
	}
	b.Setenv("PROTECT_RULES", lab.Write(b, b.TempDir()+"/rules.toml", text.String(), 0o644))
	for b.Loop() {
		if code := Main([]string{"protect", "complete", "--", "bash", "protect check Q"}, nil, io.Discard, os.Stderr); code != 0 {
			b.Fatal("exit code", code)
		}
	}
}
