package lint

import (
	"fmt"
	"os"
	"runtime"
)

func emptyFile(s *subject) []Problem {
	if len(s.Rules)+len(s.Senders) > 0 {
		return nil
	}
	return []Problem{warningAt(1, "add a [[rule]] with queue or match", "the file has no rules, so nothing is watched")}
}

func noRestartAllowed(s *subject) []Problem {
	if s.MaxRestarts > 0 {
		return nil
	}
	const hint = "for a trial, set restart = false in [defaults]"
	return []Problem{warningAt(s.MaxRestartsLine, hint, "max_restarts = 0 holds back every restart")}
}

func unusedGroups(s *subject) (problems []Problem) {
	used := map[string]bool{}
	for _, r := range s.Rules {
		for _, name := range r.Use {
			used[name] = true
		}
	}
	for name, group := range s.Groups {
		if !used[name] {
			hint := fmt.Sprintf("add use = [%q] to a rule, or remove the group", name)
			problems = append(problems, warningAt(group.Line, hint, "no rule uses the group %s", name))
		}
	}
	return problems
}

func readableSecrets(s *subject) (problems []Problem) {
	for _, secret := range s.Secrets {
		inline := secret.Inline.Reveal()
		switch {
		case inline != "" && inline != "guest" && othersCanRead(s.Name):
			hint := fmt.Sprintf("move it to a %s_file that has mode 600 and is not in git", secret.Key)
			problems = append(problems, warningAt(secret.Line, hint, "%s is written in a file that others can read", secret.Key))
		case secret.File != "" && othersCanRead(secret.File):
			// The file exists, so its name is no password that was typed in the wrong place.
			hint := "chmod 600 " + secret.File
			problems = append(problems, warningAt(secret.Line, hint, "%s names a file that others can read", secret.Key))
		}
	}
	return problems
}

func othersCanRead(path string) bool {
	info, err := os.Stat(path)
	return err == nil && runtime.GOOS != "windows" && info.Mode()&0o004 != 0
}
