package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"protect/protect/journal"
	"protect/protect/rules/tomlfile"
	"protect/protect/station"
	"protect/protect/text"
)

func (a *app) stationCommands() []*cli.Command {
	return []*cli.Command{a.sendCommand(), a.receiveCommand()}
}

// stationJobs returns the job of the [send.NAME] that the argument names, or of every one.
func stationJobs(c *cli.Context) (jobs []station.Job, err error) {
	file, err := loadRules(c)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, s := range file.Senders {
		if names = append(names, s.Name); !c.Args().Present() || s.Name == c.Args().First() {
			jobs = append(jobs, station.Job{Sender: s, Log: file.Log, Zone: file.Timezone, Watch: c.Bool("watch")})
		}
	}
	switch {
	case names == nil:
		return nil, usage(fmt.Errorf("%s has no [send.NAME] table", file.Name))
	case jobs == nil:
		return nil, usage(text.Hint(fmt.Errorf("%s has no [send.%s]", file.Name, c.Args().First()), "%s", tomlfile.Suggest(c.Args().First(), names)))
	}
	return jobs, nil
}

// runJobs runs jobs side by side until they end or a signal asks them to. A second signal kills.
func (a *app) runJobs(c *cli.Context, jobs []station.Job, run func(context.Context, station.Job) error) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	var running sync.WaitGroup
	var screen sync.Mutex
	errs := make([]error, len(jobs))
	for i, job := range jobs {
		view := &jobView{app: a, Job: job, screen: &screen, drawn: time.Now(), counts: map[journal.Kind]int{}}
		job.Tell, job.Progress = view.tell, view.advance
		running.Go(func() {
			if errs[i] = run(ctx, job); errs[i] != nil && job.Watch {
				stop() // a service that runs in part would go unnoticed
			}
			view.summarise(c)
		})
	}
	running.Wait()
	return errors.Join(errs...)
}

// jobView shows a job at work. Files that went well are shown only on a terminal, so that
// cron mails nothing on a good minute.
type jobView struct {
	*app
	station.Job
	screen *sync.Mutex
	drawn  time.Time
	counts map[journal.Kind]int
}

func (v *jobView) print(line string) {
	v.screen.Lock()
	defer v.screen.Unlock()
	if v.progress(""); line != "" {
		_ = v.printLines(text.Printable(line))
	}
}

func (v *jobView) tell(e journal.Event) {
	v.counts[e.Event]++
	switch e.Event {
	case station.Rejected, station.Expired, station.Skipped:
	case station.SendFailed, station.ReceiveFailed, station.Connected:
		if !v.Watch { // a pass ends with its errors
			return
		}
	default:
		if !v.Watch || !isTerminal(v.stdout) {
			return
		}
	}
	line := strings.TrimSpace(fmt.Sprintf("%s: %s %s", v.Name, e.Event, e.File))
	v.print(strings.TrimSuffix(line+": "+e.Reason, ": "))
}

func (v *jobView) advance(done, total int) {
	if v.Watch || time.Since(v.drawn) < 200*time.Millisecond {
		return
	}
	v.screen.Lock()
	defer v.screen.Unlock()
	v.drawn = time.Now()
	v.progress(fmt.Sprintf("%s: %d of %d files", v.Name, done, total))
}

func (v *jobView) summarise(c *cli.Context) {
	var parts []string
	for _, kind := range []journal.Kind{station.Sent, station.Resent, station.Received, station.Duplicate, station.Expired, station.Rejected, station.Pruned} {
		if n := v.counts[kind]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, kind))
		}
	}
	isPass := c.Command.Name == "send" && !v.Watch
	byHand := isPass && len(parts) > 0 && (c.IsSet("resend") || v.HasWatcher())
	v.print("")
	if !isTerminal(v.stdout) && !byHand {
		return
	}
	if parts == nil {
		parts = []string{"no files moved"}
	}
	if isPass && v.Unsent() > 0 {
		parts = append(parts, fmt.Sprintf("%d waiting (protect send --status says why)", v.Unsent()))
	}
	v.print(v.Name + ": " + strings.Join(parts, ", "))
}
