package lint

import "protect/protect/pass"

func preflight(s *subject) (problems []Problem) {
	severities := map[pass.Grade]Severity{pass.Works: Fine, pass.Doubted: Warning, pass.Failed: Error}
	for _, t := range pass.Preflight(s.ctx, s.File, s.progress) {
		problems = append(problems, Problem{Severity: severities[t.Grade], Subject: t.Subject, Text: t.Text, Details: t.Details})
	}
	return problems
}
