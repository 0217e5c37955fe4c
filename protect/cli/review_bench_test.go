//go:build unix

package cli

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"protect/protect/testkit/lab"
)

func repeated(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i, i%18, (i+1)%18)
	}
	return text.String()
}

func timeCommand(b *testing.B, name, dir string, code int, command ...string) {
	b.Run(name, func(b *testing.B) {
		for b.Loop() {
			cmd := exec.Command(command[0], command[1:]...)
			cmd.Dir = dir
			if out, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != code {
				b.Fatalf("%v\n%.2000s", err, out)
			}
		}
	})
}

// BenchmarkReview runs the binary on rules that each spell out their servers, path and script.
// The peers are promtool's commands, on as many alerting rules and the same 20 scenarios.
func BenchmarkReview(b *testing.B) {
	const restart = "servers = ['DPC%02[2]d', 'DPC%02[3]d']\npath = '/space/cmadaas/dpc/CMADAAS_DPC_DECODE/exec'\n"
	binary, promtool := lab.Build(b), lab.Need(b, "promtool", "prometheus")
	for _, n := range []int{5000, 50000} {
		dir := b.TempDir()
		exact := repeated(n, "[[rule]]\nqueue = 'AGME_PQC_E.%[1]d.R001_001'\nscript = 'E.%[1]d.R001.sh'\n"+restart)
		patterns := repeated(n, "[[rule]]\nmatch = 'AGME_%[1]d_(?<code>.+)_\\d+'\nscript = '${code}.sh'\n"+restart)
		for name, text := range map[string]string{
			"rules.toml": exact, "new.toml": "defaults.for = '5m'\n" + exact,
			"patterns.toml": patterns, "new-patterns.toml": "defaults.for = '5m'\n" + patterns,
			"old.sh": repeated(n, `protect_messages "AGME_PQC_E.%[1]d.R001_001" "DPC%02[2]d" "DPC%02[3]d" "/space/cmadaas/dpc/CMADAAS_DPC_DECODE/exec" "E.%[1]d.R001.sh"`+"\n"),
			"test.toml": repeated(20, "[[scenario]]\nqueue = 'AGME_PQC_E.%[1]d.R001_001'\n"+
				"step = [{ json.messages = 50 }, {}, { verdict = 'stalled', restarts = ['DPC%02[2]d', 'DPC%02[3]d'] }]\n"),
			"rules.yml": "groups:\n- name: queues\n  rules:\n" +
				repeated(n, "  - {alert: Stalled%[1]d, expr: 'messages{queue=\"Q%[1]d\"} > 10', for: 2m, labels: {servers: DPC%[2]d DPC%[3]d}}\n"),
			"test.yml": "rule_files: [rules.yml]\ntests:\n" + repeated(20, "- interval: 1m\n  input_series: [{series: 'messages{queue=\"Q%[1]d\"}', values: 50 50 50}]\n"+
				"  alert_rule_test: [{eval_time: 2m, alertname: Stalled%[1]d, exp_alerts: [{exp_labels: {queue: Q%[1]d, servers: DPC%[2]d DPC%[3]d}}]}]\n"),
		} {
			lab.Write(b, filepath.Join(dir, name), text, 0o644)
		}
		timeCommand(b, fmt.Sprint(n, "/lint"), dir, 0, binary, "lint")
		timeCommand(b, fmt.Sprint(n, "/lint-patterns"), dir, 0, binary, "lint", "patterns.toml")
		timeCommand(b, fmt.Sprint(n, "/diff"), dir, 1, binary, "diff", "rules.toml", "new.toml")
		timeCommand(b, fmt.Sprint(n, "/diff-patterns"), dir, 1, binary, "diff", "patterns.toml", "new-patterns.toml")
		timeCommand(b, fmt.Sprint(n, "/test"), dir, 0, binary, "test", "test.toml")
		timeCommand(b, fmt.Sprint(n, "/import"), dir, 0, binary, "import", "old.sh")
		if n == 5000 {
			timeCommand(b, "5000/promtool-check", dir, 0, promtool, "check", "rules", "rules.yml")
			timeCommand(b, "5000/promtool-test", dir, 0, promtool, "test", "rules", "test.yml")
		}
	}
}

// BenchmarkLintLive checks 5,000 queues on a real broker, and their 10,000 programs on 18 real SSH servers.
func BenchmarkLintLive(b *testing.B) {
	binary := lab.Build(b)
	_, rulesFile, _ := liveSite(b, 5000, 18)
	timeCommand(b, "5000", "", 0, binary, "lint", "--live", rulesFile)
}
