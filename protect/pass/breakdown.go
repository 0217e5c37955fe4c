package pass

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"protect/protect/journal"
	"protect/protect/notify"
	"protect/protect/rules"
	"protect/protect/rules/lastgood"
	"protect/protect/state"
	"protect/protect/text"
)

// StoppedAfter is how old the last pass may be before passes count as stopped.
const StoppedAfter = 10 * time.Minute

// breakdown is a run of passes that could not use the state. It is remembered in a note, so that
// receivers are told of it as of any other alert: once, with reminders, and when it ends.
type breakdown struct {
	Alert    journal.Event   `json:"alert"` // its time is when the breakdown began
	LastTry  time.Time       `json:"last_try"`
	Outbox   notify.Outbox   `json:"pending,omitempty"`
	Unlogged []journal.Event `json:"unlogged,omitempty"`
}

func breakdownNote(file *rules.File) state.Note {
	return state.NoteOn(lastgood.Path(file.Name), "breakdown")
}

// readBreakdown returns nil if there is none.
func readBreakdown(file *rules.File) *breakdown {
	b := &breakdown{}
	if json.Unmarshal(breakdownNote(file).Read(), b) != nil {
		return nil
	}
	return b
}

func (b *breakdown) save(file *rules.File) error {
	written, err := json.Marshal(b)
	if err != nil {
		return err
	}
	return breakdownNote(file).Write(written)
}

// Breakdown lists the alert that the state cannot hold, if it is open.
func Breakdown(file *rules.File) []journal.Event {
	if b := readBreakdown(file); b != nil {
		return []journal.Event{b.Alert}
	}
	return nil
}

// tellOfBreakdown is what is left of a pass that began at started and failed to use the state.
func tellOfBreakdown(ctx context.Context, file *rules.File, failure error, started time.Time) error {
	if errors.Is(failure, state.ErrBusy) && started.Sub(lastSaved(file)) < StoppedAfter {
		return nil // the other process is probably making the pass
	}
	now := time.Now().In(file.Timezone).Truncate(time.Second)
	alert := journal.Event{
		Time: now, Event: journal.Unprotected, Name: "state",
		Reason: "nothing is watched or restarted: " + text.OneLine(failure),
	}
	var fresh []journal.Notice
	b := readBreakdown(file)
	if b == nil {
		b = &breakdown{Alert: alert, Unlogged: []journal.Event{alert}}
		fresh = []journal.Notice{{Event: alert}}
	}
	b.Alert.Reason = alert.Reason
	b.Outbox.Add(file.Notifiers, fresh, []journal.Notice{{Event: alert, Since: b.Alert.Time}}, b.LastTry, now)
	b.LastTry = now
	if b.save(file) != nil && !dueByClock(file, started) {
		b = &breakdown{}
	}
	if journal.Append(file.Log, b.Unlogged) == nil {
		b.Unlogged = nil
	}
	ctx, cancel := context.WithTimeout(ctx, notifyFor)
	defer cancel()
	status := &notify.Status{Time: now, Failed: true, General: []journal.Event{alert}}
	err := notify.Deliver(ctx, file, &b.Outbox, status)
	if !b.LastTry.IsZero() {
		_ = b.save(file) // at worst the alert is sent again
	}
	return err
}

// dueByClock spaces the alerts where not even a note can be written: the first pass after the
// last that was saved sends one, and then the first of each hour.
func dueByClock(file *rules.File, started time.Time) bool {
	return started.Sub(lastSaved(file)) < 90*time.Second || started.In(file.Timezone).Minute() == 0
}

// lastSaved is when the state was last saved or, if it never was, when it was first locked.
func lastSaved(file *rules.File) time.Time {
	for _, path := range []string{file.State, state.LockFile(file.State)} {
		if info, err := os.Stat(path); err == nil {
			return info.ModTime()
		}
	}
	return time.Time{}
}

// endBreakdown takes over what the breakdown left untold, and adds the news of its end.
func (s *store) endBreakdown(b *breakdown) {
	now := time.Now().In(s.file.Timezone).Truncate(time.Second)
	took := max(0, now.Sub(b.Alert.Time))
	end := journal.Event{
		Time: now, Event: journal.Resolved, Of: journal.Unprotected, Name: b.Alert.Name, Cause: journal.Recovery,
		Seconds: int64(took.Seconds()),
		Reason:  "unprotected ended after " + text.About(took) + ": the state can be used again",
	}
	s.Outbox.Join(b.Outbox)
	s.Outbox.Add(s.file.Notifiers, []journal.Notice{{Event: end}}, nil, now, now)
	s.Unlogged = append(append(s.Unlogged, b.Unlogged...), end)
}
