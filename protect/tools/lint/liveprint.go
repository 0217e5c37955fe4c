package lint

import (
	"fmt"
	"slices"
	"strings"

	"protect/protect/rules"
	"protect/protect/text"
)

var liveLabels = map[Severity]string{Fine: "ok", Warning: "warning", Error: "FAILED"}

// LiveText writes the results of the online checks as a table. paint may colour their labels.
func LiveText(results []Problem, paint func(Severity, string) string) []string {
	var rows [][]string
	firstRows := map[int]Severity{}
	for _, p := range results {
		firstRows[len(rows)] = p.Severity
		lines := strings.Split(p.Text, "\n")
		for _, detail := range p.Details {
			lines = append(lines, "  "+detail)
		}
		if p.Hint != "" {
			lines = append(lines, "hint: "+p.Hint)
		}
		rows = append(rows, []string{liveLabels[p.Severity], p.Subject, lines[0]})
		for _, line := range lines[1:] {
			rows = append(rows, []string{"", "", line})
		}
	}
	table := text.Table(rows)
	for i, severity := range firstRows {
		label := liveLabels[severity]
		table[i] = paint(severity, label) + table[i][len(label):]
	}
	return table
}

// OneScreen shares about 30 lines among the results.
func OneScreen(results []Problem) []Problem {
	results = foldAlike(results)
	lists := 0
	for _, p := range results {
		lists += min(1, len(p.Details))
	}
	most := min(8, (30-len(results))/max(1, lists))
	for i, p := range results {
		switch {
		case len(p.Details) == 0 || strings.HasPrefix(p.Details[0], theSameFor):
		case most < 1:
			results[i].Text += ", such as " + p.Details[0]
			results[i].Details = nil
		case len(p.Details) > most+1:
			more := fmt.Sprintf("and %d more; --all lists them", len(p.Details)-most)
			results[i].Details = slices.Concat(p.Details[:most], []string{more})
		}
	}
	return results
}

const theSameFor = "the same for "

// foldAlike folds failures that differ only in their subject, as when a key is refused on every server.
func foldAlike(results []Problem) (folded []Problem) {
	first := map[string]int{}
	for _, p := range results {
		if p.Severity != Error || p.Details != nil {
			folded = append(folded, p)
			continue
		}
		host, _, _ := strings.Cut(rules.Host(p.Subject), ":")
		cause := strings.ReplaceAll(strings.ToLower(p.Text+" "+p.Hint), host, "")
		i, seen := first[cause]
		switch {
		case !seen:
			first[cause] = len(folded)
			folded = append(folded, p)
		case folded[i].Subject == p.Subject: // as for each vhost of a broker that is down
		case folded[i].Details == nil:
			folded[i].Details = []string{theSameFor + p.Subject}
		default:
			folded[i].Details[0] += ", " + p.Subject
		}
	}
	return folded
}
