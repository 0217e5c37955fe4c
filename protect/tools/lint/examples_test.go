package lint

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"protect/protect/rules"
	"protect/protect/testkit/lab"
	"protect/protect/tools/scenario"
)

// brokersNamedIn declares the brokers that a fragment takes for granted.
func brokersNamedIn(block string) (tables string) {
	for _, found := range regexp.MustCompile(`\bbroker = "(\w+)"`).FindAllStringSubmatch(block, -1) {
		if table := "[broker." + found[1] + "]"; !strings.Contains(block+tables, table) {
			tables += table + "\n"
		}
	}
	return tables
}

func TestEveryTOMLBlockOfTheDocsLoads(t *testing.T) {
	// A fragment may lack the head of its table.
	heads := []string{
		"", "[[rule]]\n", "[[rule]]\nmatch = '(?<code>.+)'\n", "[broker.a]\n", "[notify.a]\n", "[notify.a]\nwebhook_env = 'A'\n",
		"[send.a]\nurl = 'amqp://a'\nexchange = 'x'\ninbox = 'in'\narchive = 'out'\ntype = [{ match = 'a', code = 'b' }]\n",
	}
	pages, _ := filepath.Glob(filepath.Join(lab.Root(), "docs", "*.md"))
	top, _ := filepath.Glob(filepath.Join(lab.Root(), "*.md"))
	blocks := 0
	for _, page := range append(pages, top...) {
		text, err := os.ReadFile(page)
		lab.Must(t, err)
		for _, found := range regexp.MustCompile("(?s)```toml\r?\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
			block := found[1]
			blocks++
			if strings.Contains(block, "[[scenario") {
				_, err = scenario.Parse(page, block)
			} else if !slices.ContainsFunc(heads, func(head string) bool {
				_, err := rules.Parse("r", "/etc/protect", head+block+brokersNamedIn(block))
				return err == nil
			}) {
				_, err = rules.Parse(filepath.Base(page)+", block", "/etc/protect", block)
			}
			if err != nil {
				t.Errorf("%v\n%s", err, block)
				err = nil
			}
		}
	}
	if blocks == 0 {
		t.Error("no block was found")
	}
}

func TestEveryExampleLintsClean(t *testing.T) {
	paths := []string{filepath.Join(lab.Root(), "rules.toml")}
	lab.Must(t, filepath.WalkDir(filepath.Join(lab.Root(), "examples"), func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".toml" && filepath.Base(filepath.Dir(path)) != "scenarios" {
			paths = append(paths, path)
		}
		return err
	}))
	for _, path := range paths {
		text, err := rules.ReadText(path)
		lab.Must(t, err)
		if !strings.Contains(text, "\n[[rule]]") { // a notifier, to be pasted into a rules file
			text += "\n[[rule]]\nqueue = 'Q'\n"
		}
		file, err := rules.Parse(path, filepath.Dir(path), text)
		lab.Must(t, err)
		if problems := Check(file); len(problems) > 0 {
			t.Error(problems)
		}
	}
}

func TestTheStarterRestartsNothing(t *testing.T) {
	path := filepath.Join(lab.Root(), "rules.toml")
	file, err := rules.Load(path)
	lab.Must(t, err)
	if len(file.Rules) == 0 || slices.ContainsFunc(file.Rules, func(r *rules.Rule) bool { return len(r.Servers) > 0 }) {
		t.Error("it must watch, and name no server")
	}
	uncommented, err := rules.Parse(path, t.TempDir(), regexp.MustCompile(`(?m)^# (\[|\w+ = )`).ReplaceAllString(file.Text, "$1"))
	lab.Must(t, err)
	if problems := Check(uncommented); len(problems) > 0 || len(uncommented.Rules) != 3 {
		t.Errorf("with its examples turned on it has %d rules, and %v", len(uncommented.Rules), problems)
	}
}
