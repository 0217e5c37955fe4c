package lint

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"protect/protect/pass"
	"protect/protect/rules"
	"protect/protect/text"
)

// tried is the result of trying something that a pass depends on.
func tried(subject string, err error, works string) Problem {
	if err != nil {
		return Problem{Severity: Error, Subject: subject, Text: err.Error(), Hint: strings.Join(text.Hints(err), "; ")}
	}
	return Problem{Severity: Fine, Subject: subject, Text: works}
}

func tryState(s *subject) []Problem {
	state, unreadable := pass.ReadState(s.File)
	err := cmp.Or(canCreate(s.State), unreadable, state.CheckOwner(s.File), canWrite(s.State+".lock"))
	return []Problem{tried("state", err, s.State)}
}

func tryLog(s *subject) []Problem { return []Problem{tried("log", canWrite(s.Log), s.Log)} }

func tryNotifiers(s *subject) (problems []Problem) {
	for _, n := range s.Notifiers {
		problems = append(problems, tried("notify."+n.Name, canNotify(n), "ready; nothing was sent"))
	}
	return problems
}

func canCreate(path string) error {
	probe, err := os.CreateTemp(filepath.Dir(path), ".protect-*")
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot write in %s: %w", filepath.Dir(path), failure.Err)
	} else if err != nil {
		return err
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

func canWrite(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return canCreate(path)
	} else if err != nil {
		return err
	}
	return file.Close()
}

func canNotify(n *rules.Notifier) error {
	switch n.Kind {
	case rules.TextfileNotifier:
		return canCreate(n.Textfile)
	case rules.CommandNotifier:
		_, err := exec.LookPath(n.Command[0])
		return err
	case rules.WebhookNotifier:
		address, err := n.Webhook.Read()
		return cmp.Or(err, rules.CheckWebhook(address))
	}
	return nil
}
