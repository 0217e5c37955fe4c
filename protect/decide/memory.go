package decide

import (
	"hash/fnv"
	"slices"
	"strconv"
	"time"

	"protect/protect/rules"
)

// Stamp is a second on the memory's own clock, which follows the real one but never runs
// backwards. Zero is "never".
type Stamp int64

func (s Stamp) since(earlier Stamp) time.Duration { return time.Duration(s-earlier) * time.Second }

// period numbers the stretch of that length in which the stamp lies.
func (s Stamp) period(length time.Duration) int64 { return int64(s.since(0) / length) }

// met allows for cron starting a run a little early.
func met(elapsed, wanted time.Duration) bool { return elapsed >= wanted-min(wanted/30, 2*time.Second) }

// Memory is what one pass leaves for the next. Its JSON is a stored format: add to it, but
// change the meaning of no key.
type Memory struct {
	Clock    Stamp                   `json:"clock"`
	Wall     time.Time               `json:"wall"`             // the real time at Clock
	Behind   int64                   `json:"behind,omitempty"` // seconds by which the real clock stepped back
	LastPass time.Time               `json:"last_pass,omitzero"`
	Pauses   []Pause                 `json:"pauses,omitempty"`
	Programs map[string]Stamp        `json:"programs,omitempty"` // when each was last restarted
	Outages  []*outage               `json:"outages,omitempty"`
	Brokers  map[string]brokerMemory `json:"brokers,omitempty"`
	General  map[string]findings     `json:"general,omitempty"` // by broker; "" is protect itself
	Queues   queueMemories           `json:"queues,omitempty"`
}

// queueMemory has short keys and packed numbers, because there is one for nearly every queue.
// The first release also used the keys a, b, g, h, l, m and p, for clocks that now simply start again.
type queueMemory struct {
	Open      findings `json:"o,omitempty"`
	Lasting   bool     `json:"e,omitempty"` // a match covers it, and it is expected to stay
	Temporary bool     `json:"z,omitempty"` // a match covers it, and it is meant to go
	Rule      string   `json:"x,omitempty"` // fingerprint of what the clocks timed
	Depth     int64    `json:"d,omitempty"` // messages that waited at the last reading
	Fresh     Stamp    `json:"n,omitempty"` // no clock counts from before this

	Work    work    `json:"w,omitzero"`
	Holds   []*hold `json:"k,omitempty"`
	Roll    roll    `json:"c,omitzero"`
	Pace    pace    `json:"v,omitzero"`
	Race    race    `json:"j,omitzero"`
	Flow    flow    `json:"f,omitzero"`
	Feed    feed    `json:"y,omitzero"`
	Forward forward `json:"u,omitzero"`
	treatment
}

// treatment is what has been done about a queue's stalls.
type treatment struct {
	Tries    int               `json:"t,omitempty"` // restarts that have not helped so far
	Tried    Stamp             `json:"r,omitempty"`
	Trial    bool              `json:"trial,omitempty"`    // they were only logged
	Healed   Stamp             `json:"healed,omitempty"`   // when the last stall ended
	Owed     []string          `json:"owed,omitempty"`     // servers that were held back
	Running  map[string]string `json:"running,omitempty"`  // by server, the script that had not ended
	Failed   []failure         `json:"failed,omitempty"`   // the last restart on these servers
	Outage   Stamp             `json:"outage,omitempty"`   // the one that it is part of
	Released Stamp             `json:"released,omitempty"` // when that ended before the queue was well
}

func (m *queueMemory) isEmpty() bool {
	return len(m.Open)+len(m.Failed)+m.Tries == 0 && !m.Lasting && !m.Temporary && m.Roll.IsZero() &&
		m.Work == work{} && m.Pace == pace{} && m.Flow == flow{} && m.Forward == forward{}
}

// restartClocks gives the consumers their whole time again.
func (m *queueMemory) restartClocks(now Stamp) {
	m.Fresh = now
	m.Race = race{}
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
		elapsed -= m.Behind
		m.Behind = 0
	}
	m.Clock += Stamp(max(0, elapsed))
	m.Wall = now.Truncate(time.Second)
	if m.Programs == nil {
		m.Programs = map[string]Stamp{}
	}
	return elapsed < 0 || now.Before(m.LastPass)
}

// Time returns the real time of a stamp.
func (m *Memory) Time(s Stamp) time.Time { return m.Wall.Add(-m.Clock.since(s)) }

// queueMemories holds them by broker, vhost and name.
type queueMemories map[string]map[string]map[string]*queueMemory

func (m *Memory) takeQueues() queueMemories {
	taken := m.Queues
	m.Queues = nil
	return taken
}

func (all queueMemories) in(p rules.Place) map[string]*queueMemory { return all[p.Broker][p.Vhost] }

func (all queueMemories) get(id rules.ID) *queueMemory { return all.in(id.Place)[id.Name] }

func (all queueMemories) take(id rules.ID) *queueMemory {
	m := all.get(id)
	delete(all.in(id.Place), id.Name)
	return m
}

func (all *queueMemories) put(id rules.ID, m *queueMemory) {
	if *all == nil {
		*all = queueMemories{}
	}
	if (*all)[id.Broker] == nil {
		(*all)[id.Broker] = map[string]map[string]*queueMemory{}
	}
	if all.in(id.Place) == nil {
		(*all)[id.Broker][id.Vhost] = map[string]*queueMemory{}
	}
	all.in(id.Place)[id.Name] = m
}

// busy counts the queues of a place in which messages waited at the last pass.
func (all queueMemories) busy(p rules.Place) (n int) {
	for _, m := range all.in(p) {
		if m != nil && m.Depth > 0 {
			n++
		}
	}
	return n
}

// each visits the queues in order.
func (all queueMemories) each(visit func(rules.ID, *queueMemory)) {
	var ids []rules.ID
	for broker, vhosts := range all {
		for vhost, queues := range vhosts {
			for name, m := range queues {
				if m != nil {
					ids = append(ids, rules.Place{Broker: broker, Vhost: vhost}.ID(name))
				}
			}
		}
	}
	slices.SortFunc(ids, rules.ID.Compare)
	for _, id := range ids {
		visit(id, all.get(id))
	}
}

func hash(texts ...string) uint64 {
	sum := fnv.New64a()
	for _, text := range texts {
		sum.Write([]byte(text + "\x00"))
	}
	return sum.Sum64()
}

// fingerprint stands for texts that would make the state large, or that may hold a secret.
func fingerprint(length int, texts ...string) string {
	digits := strconv.FormatUint(hash(texts...)|1<<63, 36)
	return digits[len(digits)-length:]
}

// tag is a fingerprint for packed numbers. It is zero only for the empty text.
func tag(text string) int64 {
	if text == "" {
		return 0
	}
	return int64(hash(text)%(1<<27-1)) + 1
}
