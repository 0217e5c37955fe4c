// Package pass joins the rest: a pass, a restart by hand, a pause and a live check.
package pass

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"protect/protect/decide"
	"protect/protect/journal"
	"protect/protect/notify"
	"protect/protect/rules"
	"protect/protect/rules/lastgood"
	"protect/protect/state"
)

// A pass ends within 50 s, so that it never meets the next.
const (
	readFor   = 25 * time.Second
	notifyFor = 7 * time.Second

	runWaits    = time.Second // long enough for a `pause`, too short for another pass
	othersWaits = time.Minute
)

// Result is what a pass found and did. Its error is returned beside it.
type Result struct {
	Time    time.Time
	Reports []*decide.Report
	Events  []journal.Event // all that was logged
	Alerts  []journal.Event // those of them that people are told of
}

// Run makes one pass. If the state cannot be used it restarts nothing, and tells the receivers so.
func Run(ctx context.Context, inForce *lastgood.Rules) (*Result, error) {
	file := inForce.File
	started := time.Now()
	s, err := openStore(file, runWaits)
	if err != nil {
		return nil, errors.Join(err, tellOfBreakdown(ctx, file, err, started))
	}
	defer s.unlock()
	s.Owner = lastgood.Path(file.Name)
	copyErr := inForce.Keep()
	earlier := readBreakdown(file)
	if earlier != nil {
		s.endBreakdown(earlier)
	}
	result, err := s.run(ctx, started, s.troubles(inForce, s.damaged))
	switch {
	case s.unsaved != nil:
		err = errors.Join(err, tellOfBreakdown(ctx, file, s.unsaved, started))
	case earlier != nil:
		breakdownNote(file).Remove()
	}
	return result, errors.Join(s.damaged, err, copyErr)
}

// run is the pass itself: read the broker, decide, save, restart, log and alert, save.
func (s *store) run(ctx context.Context, started time.Time, troubles []decide.Trouble) (*Result, error) {
	file := s.file
	restartCtx, cancel := context.WithDeadline(ctx, started.Add(rules.RestartsUntil))
	defer cancel()

	readings := Read(ctx, file, decide.WantsOf(file, &s.Memory, time.Now()))
	lastPass := s.LastPass
	now := time.Now()
	outcome := decide.Pass(file, &s.Memory, readings, now, troubles...)
	s.Outbox.Add(file.Notifiers, outcome.Alerts, outcome.Open, lastPass, now)
	s.Unlogged = append(s.Unlogged, outcome.Events...)
	restarts, err := s.saveAndRestart(restartCtx, outcome.Restarts)
	if err != nil {
		return nil, err
	}
	err = s.logAndAlert(ctx, statusOf(outcome, now))
	return resultOf(outcome, restarts, now), errors.Join(errors.Join(outcome.Failures...), failureOf(restarts), err)
}

// DryRun is Run up to its decisions. It changes nothing.
func DryRun(ctx context.Context, inForce *lastgood.Rules) (*Result, error) {
	file := inForce.File
	s, damaged := ReadState(file)
	if damaged != nil && !errors.Is(damaged, state.ErrDamaged) {
		return nil, damaged
	}
	readings := Read(ctx, file, decide.WantsOf(file, &s.Memory, time.Now()))
	now := time.Now()
	outcome := decide.Pass(file, &s.Memory, readings, now, s.troubles(inForce, damaged)...)
	var planned []journal.Notice
	for _, restart := range outcome.Restarts {
		restart.Notice.Event.Event = journal.WouldRestart
		restart.Notice.Reason += "; would run: " + restart.String()
		planned = append(planned, restart.Notice)
	}
	return resultOf(outcome, planned, now), errors.Join(damaged, errors.Join(outcome.Failures...))
}

func (s *store) logAndAlert(ctx context.Context, status *notify.Status) error {
	logErr, saveErr := s.log()
	if saveErr != nil {
		return saveErr // no heartbeat, and nothing is sent that could not be marked as sent
	}
	ctx, cancel := context.WithTimeout(ctx, notifyFor)
	defer cancel()
	pending := notify.Pending(&s.Outbox)
	err := notify.Deliver(ctx, s.file, &s.Outbox, status)
	if !maps.Equal(pending, notify.Pending(&s.Outbox)) {
		err = errors.Join(err, s.save())
	}
	return errors.Join(logErr, err)
}

func statusOf(outcome decide.Outcome, now time.Time) *notify.Status {
	status := &notify.Status{Time: now, General: outcome.General, Queues: make([]notify.Queue, len(outcome.Reports))}
	for i, r := range outcome.Reports {
		status.Queues[i] = notify.Queue{
			Broker: r.ID.Broker, Vhost: r.ID.Vhost, Name: r.ID.Name, Verdict: r.Verdict, Reason: r.Reason,
			Messages: r.Messages, Open: r.Raised, Paused: r.Pause != nil, To: r.Notify,
		}
	}
	return status
}

func resultOf(outcome decide.Outcome, restarts []journal.Notice, now time.Time) *Result {
	return &Result{
		Time: now, Reports: outcome.Reports,
		Events: slices.Concat(outcome.Events, eventsOf(restarts)),
		Alerts: eventsOf(slices.Concat(outcome.Alerts, restarts)),
	}
}

func eventsOf(notices []journal.Notice) (events []journal.Event) {
	for _, notice := range notices {
		events = append(events, notice.Event)
	}
	return events
}
