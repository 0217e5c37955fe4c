package lint

func missingBackupCodes(s *subject) (problems []Problem) {
	const hint = "add backup_code; if main and backup are meant to share a code, repeat it there"
	for _, sender := range s.Senders {
		for _, t := range sender.Types {
			if sender.Role == "backup" && t.BackupCode == "" {
				problems = append(problems, warningAt(t.Line, hint,
					"send.%s is a backup, but this type has no backup_code, so it sends the main's code %s", sender.Name, t.Code))
			}
		}
	}
	return problems
}
