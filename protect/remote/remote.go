// Package remote runs restart scripts on servers, over SSH or on this machine.
package remote

import (
	"context"
	"errors"
	"sync"
	"time"

	"protect/protect/cred"
)

// Local is the server that means this machine, without SSH.
const Local = "local"

// ErrUnreachable marks the errors of a server that could not be reached or logged in to.
// No job is sent before the login is complete, so it is certain that nothing ran.
var ErrUnreachable = errors.New("cannot log in")

// ErrStillRunning says that a job was not started, because the one that Unless names has not ended.
var ErrStillRunning = errors.New("the script from the last restart is still running, so no second copy was started")

// Config is the [ssh] table. Its paths are absolute, and zero values mean "as ssh does".
type Config struct {
	User, Key, KnownHosts, ConfigFile string

	Password cred.Source
	Timeout  time.Duration // to connect and log in, profile included; never zero
	Env      []string      // the environment of local jobs, without secrets
}

// Job is a Script with its Args, or else a shell Command, to run in Path on Server.
type Job struct {
	Server, Path, Script string // a Path that is not absolute starts at the home folder

	Args    []string
	Command string
	Timeout time.Duration // how long to wait for it
	Env     []string      // NAME=value, added to its environment as text that is never run
	Unless  string        // the Handle of an earlier job that must have ended
}

// Result is what became of a job.
type Result struct {
	Output  string // the end of it: printable lines, at most 2 KiB
	Running bool   // it had not ended when the wait did, and was left running
	Err     error  // it could not be started, or it failed

	// Handle names the process that may still be there, for the next job's Unless: this job
	// if it was not seen to end, or the job's own Unless if it did not start.
	Handle string
}

// Run starts all the jobs at once, with one connection to each server, and returns their
// results in order. It returns when ctx ends at the latest, and never stops a job.
func Run(ctx context.Context, config Config, jobs []Job) []Result {
	results := make([]Result, len(jobs))
	for i, t := range onServers(ctx, config, jobs, (*shell).run, func() {}) {
		results[i] = t.result
	}
	return results
}

// onServers logs in to all servers in parallel and gives each one's jobs to work.
func onServers(
	ctx context.Context, config Config, jobs []Job, work func(*shell, context.Context, []*task), done func(),
) []*task {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // closes the connections
	all := make([]*task, len(jobs))
	byServer := map[string][]*task{}
	for i, job := range jobs {
		all[i] = &task{Job: job, result: Result{Handle: job.Unless, Err: job.validate()}}
		if all[i].result.Err != nil {
			done()
			continue
		}
		byServer[job.Server] = append(byServer[job.Server], all[i])
	}
	dialer := newDialer(config)
	var servers sync.WaitGroup
	for server, tasks := range byServer {
		servers.Go(func() {
			sh, err := dialer.login(ctx, server)
			if err == nil {
				work(sh, ctx, tasks)
				sh.close()
			}
			for _, t := range tasks {
				if err != nil {
					t.result.Err = err
				}
				done()
			}
		})
	}
	servers.Wait()
	return all
}
