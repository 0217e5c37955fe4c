package decide

import (
	"encoding/json"
	"slices"
	"time"

	"protect/protect/reading"
	"protect/protect/rules"
)

// Explain is what Pass would say of one queue, of which readings need hold no more. It changes nothing.
func Explain(file *rules.File, memory *Memory, w rules.Watch, readings Readings, now time.Time) *Report {
	r := begin(file, memory.copyFor(w.ID), readings, now)
	r.alone = true
	m := r.memory.Queues.get(w.ID)
	r.memory.Queues = memory.Queues // of the others, which are only read
	if m != nil || w.For == 0 {     // else no restart can be due, and the others do not matter
		r.findWatched()
	}
	r.observeBrokers()
	c := r.examine(w, m)
	r.plan([]*queueCase{c})
	return c.report()
}

// copyFor copies all that a pass over one queue can change.
func (m *Memory) copyFor(id rules.ID) *Memory {
	part := *m
	part.Queues = nil
	if queue := m.Queues.get(id); queue != nil {
		part.Queues.put(id, queue)
	}
	copied := &Memory{}
	stored, _ := json.Marshal(part) // it is a stored format, so neither call can fail
	_ = json.Unmarshal(stored, copied)
	return copied
}

// Replay is Explain without a memory. It gives the verdict that passes would have reached over
// the broker's samples of the past, had they restarted nothing.
func Replay(file *rules.File, w rules.Watch, readings Readings, now time.Time) *Report {
	memory, m := &Memory{}, &queueMemory{}
	examine := func(age time.Duration) *queueCase {
		r := begin(file, memory, readings.ago(age, w.ID, w.Upstream), now.Add(-age))
		r.alone = true
		r.sampled = age > 0
		return r.examine(w, m)
	}
	for _, moment := range readings.of(w.Place).Queues[w.ID.Name].Past {
		examine(moment.Age)
	}
	return examine(0).report()
}

// ago returns the readings of some queues as they were.
func (all Readings) ago(age time.Duration, ids ...rules.ID) Readings {
	past := Readings{}
	for _, id := range ids {
		if past[id.Place] == nil {
			vhost := *all.of(id.Place)
			vhost.Queues = map[string]reading.Queue{}
			past[id.Place] = &vhost
		}
		queue, exists := all.of(id.Place).Queues[id.Name]
		if i := slices.IndexFunc(queue.Past, func(m reading.Moment) bool { return m.Age <= age }); i >= 0 && age > 0 {
			queue = queue.Past[i].Queue
		}
		if exists {
			queue.Past = nil
			past[id.Place].Queues[id.Name] = queue
		}
	}
	return past
}
