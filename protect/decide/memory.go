package decide

import (
	"hash/fnv"
	"slices"
	"strconv"
	"time"

	"protect/protect/journal"
	"protect/protect/rules"
)

// Stamp is a second on the memory's own clock, which follows the real one but never runs
// backwards. Zero is "never".
type Stamp int64

func (s Stamp) since(earlier Stamp) time.Duration { return time.Duration(s-earlier) * time.Second }

// met allows for cron starting a run a little early.
func met(elapsed, wanted time.Duration) bool { return elapsed >= wanted-min(wanted/30, 2*time.Second) }

// Memory is what one pass leaves for the next. Its JSON is a stored format: see docs/state.md.
type Memory struct {
	Clock    Stamp                `json:"clock"`
	Wall     time.Time            `json:"wall"`             // the real time at Clock
	Behind   int64                `json:"behind,omitempty"` // seconds by which the real clock stepped back
	LastPass time.Time            `json:"last_pass,omitzero"`
	Pauses   []Pause              `json:"pauses,omitempty"`
	Programs map[string]Stamp     `json:"programs,omitempty"` // when each was last restarted
	General  map[string][]Finding `json:"general,omitempty"`  // by broker; "" is protect itself

	Queues map[string]map[string]map[string]*queueMemory `json:"queues,omitempty"` // by broker, vhost and name
}

// queueMemory has short keys because there is one for every busy queue.
type queueMemory struct {
	Open    []Finding `json:"o,omitempty"`
	Lasting bool      `json:"e,omitempty"` // covered by a match, and expected to stay
	Rule    string    `json:"x,omitempty"` // fingerprint of what the clocks below timed
	work
	Alerts  map[string]Stamp `json:"a,omitempty"` // since when each has held
	Flow    flow             `json:"f,omitzero"`
	Forward forward          `json:"u,omitzero"`
}

// work is remembered only while messages wait.
type work struct {
	Depth     int64   `json:"d,omitempty"`
	Progress  float64 `json:"p,omitempty"`
	Delivered int64   `json:"g,omitempty"`
	Moved     Stamp   `json:"m,omitempty"` // progress has stood still since
	Backlog   Stamp   `json:"b,omitempty"` // `when` has held since
	Holds     []hold  `json:"h,omitempty"`
	Race      race    `json:"l,omitzero"`
	Tries     int     `json:"t,omitempty"` // restarts that have not helped so far
	Tried     Stamp   `json:"r,omitempty"`
}

func (m *queueMemory) isEmpty() bool {
	return len(m.Open)+len(m.Alerts) == 0 && !m.Lasting && m.Moved == 0 && m.Flow == flow{} && m.Forward == forward{}
}

// stopClocks makes the stall and lag clocks start again at the next reading.
func (m *queueMemory) stopClocks() { m.Moved, m.Backlog, m.Race = 0, 0, race{} }

func (m *queueMemory) finding(kind journal.Kind, name string) *Finding {
	if i := slices.IndexFunc(m.Open, Finding{Kind: kind, Name: name}.same); i >= 0 {
		return &m.Open[i]
	}
	return nil
}

// advance moves the clock to now, and reports whether the real clock stepped back.
func (m *Memory) advance(now time.Time) (steppedBack bool) {
	elapsed := now.Unix() - m.Wall.Unix()
	switch {
	case m.Clock == 0:
		elapsed = 1
	case elapsed < 0:
		m.Behind -= elapsed
	case elapsed >= m.Behind: // a step that only undoes the last must not end a cooldown
		elapsed, m.Behind = elapsed-m.Behind, 0
	}
	m.Clock, m.Wall = m.Clock+Stamp(max(0, elapsed)), now.Truncate(time.Second)
	if m.Programs == nil {
		m.Programs = map[string]Stamp{}
	}
	return elapsed < 0 || now.Before(m.LastPass)
}

// Time returns the real time of a stamp.
func (m *Memory) Time(s Stamp) time.Time { return m.Wall.Add(-m.Clock.since(s)) }

func (m *Memory) place(p rules.Place) map[string]*queueMemory { return m.Queues[p.Broker][p.Vhost] }

// Busy counts the queues of a place in which messages waited at the last pass.
func (m *Memory) Busy(p rules.Place) (n int) {
	for _, queue := range m.place(p) {
		if queue != nil && queue.Moved != 0 {
			n++
		}
	}
	return n
}

func (m *Memory) keep(id rules.ID, queue *queueMemory) {
	if m.Queues == nil {
		m.Queues = map[string]map[string]map[string]*queueMemory{}
	}
	if m.Queues[id.Broker] == nil {
		m.Queues[id.Broker] = map[string]map[string]*queueMemory{}
	}
	if m.place(id.Place) == nil {
		m.Queues[id.Broker][id.Vhost] = map[string]*queueMemory{}
	}
	m.place(id.Place)[id.Name] = queue
}

// each visits the remembered queues in order.
func (m *Memory) each(visit func(rules.ID, *queueMemory)) {
	var ids []rules.ID
	for broker, vhosts := range m.Queues {
		for vhost, queues := range vhosts {
			for name, queue := range queues {
				if queue != nil {
					ids = append(ids, rules.Place{Broker: broker, Vhost: vhost}.ID(name))
				}
			}
		}
	}
	slices.SortFunc(ids, rules.ID.Compare)
	for _, id := range ids {
		visit(id, m.place(id.Place)[id.Name])
	}
}

// fingerprint stands for texts that would make the state large, or that may hold a secret.
func fingerprint(length int, texts ...string) string {
	hash := fnv.New64a()
	for _, text := range texts {
		hash.Write([]byte(text + "\x00"))
	}
	digits := strconv.FormatUint(hash.Sum64()|1<<63, 36)
	return digits[len(digits)-length:]
}
