package pass

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"protect/protect/decide"
	"protect/protect/journal"
	"protect/protect/remote"
	"protect/protect/rules"
	"protect/protect/text"
)

func sshConfig(file *rules.File) remote.Config {
	ssh := file.SSH
	return remote.Config{
		User: ssh.User, Key: ssh.Key, KnownHosts: ssh.KnownHosts, ConfigFile: ssh.ConfigFile,
		Password: ssh.Password, Timeout: ssh.Timeout, Env: file.ChildEnv(),
	}
}

func jobOf(p rules.Program) remote.Job {
	return remote.Job{Server: p.Server, Path: p.Path, Script: p.Script, Args: p.Args, Command: p.Command, Timeout: p.Timeout}
}

// saveAndRestart runs nothing until the attempts are on disk. Its error is that of the save.
func (s *store) saveAndRestart(ctx context.Context, restarts []decide.Restart) ([]journal.Notice, error) {
	before, jobs := len(s.Unlogged), make([]remote.Job, len(restarts))
	for i, restart := range restarts {
		jobs[i] = jobOf(restart.Program)
		ifKilled := restart.Notice.Event
		ifKilled.Reason += "; protect was stopped before it knew whether the script ran"
		s.Unlogged = append(s.Unlogged, ifKilled)
	}
	if err := s.save(); err != nil || len(jobs) == 0 {
		return nil, err
	}
	notices, redact := make([]journal.Notice, len(restarts)), s.file.Redactor()
	for i, result := range remote.Run(ctx, sshConfig(s.file), jobs) {
		n := restarts[i].Notice
		switch n.Output = redact(result.Output); {
		case result.Err != nil:
			n.Event.Event = journal.RestartFailed
			n.Reason += "; " + redact(text.OneLine(result.Err))
		case result.Running:
			n.Reason += "; the script had not ended when the wait did, and is left running"
		}
		notices[i], s.Unlogged[before+i] = n, n.Event
	}
	s.Outbox.Add(s.file.Notifiers, notices, nil, s.LastPass, s.Wall)
	return notices, nil
}

func failureOf(restarts []journal.Notice) error {
	failed := slices.DeleteFunc(slices.Clone(restarts), func(n journal.Notice) bool { return n.Event.Event != journal.RestartFailed })
	if len(failed) == 0 {
		return nil
	}
	return errors.New(text.Count(len(failed), "restart") + " failed")
}

// Restart restarts programs of a queue by hand. Unless a server was named, it leaves out
// those that are paused.
func Restart(ctx context.Context, file *rules.File, w rules.Watch, programs []rules.Program, named bool) ([]journal.Event, error) {
	s, err := openStore(file, othersWaits)
	if err != nil {
		return nil, err
	}
	defer s.unlock()
	now := time.Now()
	programs = slices.DeleteFunc(programs, func(p rules.Program) bool { return !named && s.ServerPaused(p.Server, now) })
	if len(programs) == 0 {
		return nil, errors.Join(s.damaged, text.Hint(fmt.Errorf("every server of %s is paused", w.ID.Name), "name one with --server to restart it all the same"))
	}
	restarts, err := s.saveAndRestart(ctx, decide.ByHand(file, &s.Memory, w, programs, now))
	if err == nil {
		err = s.logAndAlert(ctx, nil)
	}
	return eventsOf(restarts), errors.Join(s.damaged, failureOf(restarts), err)
}
