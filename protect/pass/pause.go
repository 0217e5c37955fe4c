package pass

import (
	"errors"
	"time"

	"protect/protect/decide"
	"protect/protect/journal"
	"protect/protect/rules"
)

// Pause starts a pause of the given length.
func Pause(file *rules.File, target decide.Target, length time.Duration, reason string) ([]journal.Event, error) {
	return change(file, func(memory *decide.Memory, now time.Time) []journal.Event {
		until := now.Add(length).Round(time.Second)
		return []journal.Event{memory.Pause(decide.Pause{Target: target, Until: until, Reason: reason}, now)}
	})
}

// Resume ends the pauses of a target, and returns an event for each.
func Resume(file *rules.File, target decide.Target) ([]journal.Event, error) {
	return change(file, func(memory *decide.Memory, now time.Time) []journal.Event { return memory.Resume(target, now) })
}

func change(file *rules.File, apply func(*decide.Memory, time.Time) []journal.Event) ([]journal.Event, error) {
	s, err := openStore(file, othersWaits)
	if err != nil {
		return nil, err
	}
	defer s.unlock()
	events := apply(&s.Memory, time.Now().In(file.Timezone))
	s.Unlogged = append(s.Unlogged, events...)
	if err := s.save(); err != nil {
		return nil, errors.Join(s.damaged, err)
	}
	return events, errors.Join(s.damaged, errors.Join(s.log()))
}
