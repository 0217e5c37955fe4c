package pass

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"protect/protect/decide"
	"protect/protect/journal"
	"protect/protect/remote"
	"protect/protect/rules"
	"protect/protect/text"
)

// SSHConfig is how the rules say that servers are reached.
func SSHConfig(file *rules.File) remote.Config {
	ssh := file.SSH
	return remote.Config{
		User: ssh.User, Key: ssh.Key, KnownHosts: ssh.KnownHosts, ConfigFile: ssh.ConfigFile,
		Password: ssh.Password, Timeout: ssh.Timeout, Env: file.ChildEnv(),
	}
}

// JobOf is what restarts a program.
func JobOf(p rules.Program) remote.Job {
	return remote.Job{Server: p.Server, Path: p.Path, Script: p.Script, Args: p.Args, Command: p.Command, Timeout: p.Timeout}
}

func jobFor(restart decide.Restart) remote.Job {
	job := JobOf(restart.Program)
	job.Unless = restart.Unless
	job.Env = []string{
		"PROTECT_QUEUE=" + restart.Notice.Queue,
		"PROTECT_VHOST=" + restart.Notice.Vhost,
		"PROTECT_REASON=" + restart.Notice.Reason,
		"PROTECT_PEERS=" + strings.Join(restart.Peers, " "),
	}
	return job
}

// saveAndRestart runs nothing until the attempts are on disk. Its error is that of the save.
func (s *store) saveAndRestart(ctx context.Context, restarts []decide.Restart) ([]journal.Notice, error) {
	before, jobs := len(s.Unlogged), make([]remote.Job, len(restarts))
	for i, restart := range restarts {
		jobs[i] = jobFor(restart)
		ifKilled := restart.Notice.Event
		ifKilled.Reason += "; protect was stopped before it knew whether the script ran"
		s.Unlogged = append(s.Unlogged, ifKilled)
	}
	if err := s.save(); err != nil || len(jobs) == 0 {
		return nil, err
	}
	redact := s.file.Redactor()
	notices, results := make([]journal.Notice, len(jobs)), make([]decide.Result, len(jobs))
	for i, ran := range remote.Run(ctx, SSHConfig(s.file), jobs) {
		results[i] = decide.Result{Running: ran.Handle}
		notice := restarts[i].Notice
		notice.Output = redact(ran.Output)
		switch {
		case ran.Err != nil:
			results[i].Failure = causeOf(ran.Err)
			results[i].Problem = redact(text.OneLine(ran.Err))
			notice.Event.Event = journal.RestartFailed
			notice.Cause = results[i].Failure
			notice.Reason += "; " + results[i].Problem
		case ran.Running:
			notice.Reason += "; the script had not ended when the wait did, and is left running"
		}
		notices[i] = notice
		s.Unlogged[before+i] = notice.Event
	}
	var news []journal.Notice
	for i, isNews := range s.Record(restarts, results) {
		if isNews {
			news = append(news, notices[i])
		}
	}
	s.Outbox.Add(s.file.Notifiers, news, nil, s.LastPass, s.Wall)
	return notices, nil
}

func causeOf(err error) journal.Cause {
	switch {
	case errors.Is(err, remote.ErrUnreachable):
		return journal.Unreachable
	case errors.Is(err, remote.ErrStillRunning):
		return journal.StillRunning
	}
	return journal.ScriptFailed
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
