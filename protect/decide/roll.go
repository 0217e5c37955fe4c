package decide

import (
	"slices"
	"time"

	"protect/protect/reading"
	"protect/protect/rules"
)

const (
	steadyAfter = 30 * time.Minute // a consumer that has stayed this long is expected to stay
	missedFor   = 24 * time.Hour   // and so long is it expected back, as is a queue that a match covered
)

// roll remembers where a queue's consumers are. A frozen process misses its heartbeats, the broker
// drops it, and a peer drains the queue: only its absence shows that it hangs.
type roll struct {
	Count  int64 // of consumers when they were last read
	Untied int64 // of those, at an address that is none of the rule's servers
	Ever   bool  // it has had a consumer
	Seats  []seat
}

// seat is a server that has had a consumer.
type seat struct {
	Server int64 // the tag of its host, or anywhere
	Since  Stamp
	Gone   Stamp // when it was first seen to have none
}

const anywhere = 0

func (r roll) IsZero() bool { return !r.Ever }

func (r *roll) code(c *codec) {
	c.flags(&r.Ever)
	c.int(&r.Count)
	c.int(&r.Untied)
	for i := 0; i < len(r.Seats) || c.unpacking && len(c.numbers) > 0; i++ {
		if c.unpacking {
			r.Seats = append(r.Seats, seat{})
		}
		c.int(&r.Seats[i].Server)
		c.stamp(&r.Seats[i].Since)
		c.stamp(&r.Seats[i].Gone)
	}
}

func (r roll) MarshalText() ([]byte, error)     { return pack(r.code) }
func (r *roll) UnmarshalText(text []byte) error { return unpack(text, r.code) }

func seatOf(server string) int64 { return tag(rules.Host(server)) }

// mayChange reports whether a consumer is gone, or may have come or gone.
func (r *roll) mayChange(q reading.Queue) bool {
	return q.Subscribed != r.Count || len(r.vanished()) > 0
}

func (r *roll) vanished() (seats []seat) {
	for _, s := range r.Seats {
		if s.Gone != 0 {
			seats = append(seats, s)
		}
	}
	return seats
}

// call notes who is there, and reports whether it has given up on one who is not.
func (r *roll) call(f *facts) (gaveUp bool) {
	q := f.queue
	if q.Subscribed < 0 || f.memory.Temporary && len(f.Servers) == 0 {
		r.Seats = nil
		return false
	}
	r.Ever = r.Ever || q.Subscribed > 0
	r.mark(f, anywhere, q.Subscribed > 0)
	switch {
	case q.Subscribed == 0:
		r.callServers(f, nil)
	case q.ConsumersRead && int64(len(q.Consumers)) >= q.Subscribed:
		r.callServers(f, q.Consumers)
	case q.Subscribed != r.Count && len(f.Servers) > 0:
		f.work.undecided = len(r.vanished()) > 0 // it may be back
	}
	r.Seats = slices.DeleteFunc(r.Seats, func(s seat) bool {
		if s.Server != anywhere && serverOf(f, s) == "" {
			return true
		}
		longGone := s.Gone != 0 && f.now.since(s.Gone) >= missedFor
		gaveUp = gaveUp || longGone
		return longGone || s.Gone != 0 && !met(s.Gone.since(s.Since), steadyAfter)
	})
	return gaveUp
}

func (r *roll) callServers(f *facts, consumers []reading.Consumer) {
	present := map[int64]bool{}
	var untied int64
	for _, c := range consumers {
		if len(c.Servers) == 0 {
			untied++
		}
		for _, server := range c.Servers {
			present[seatOf(server)] = true
		}
	}
	if untied > r.Untied { // a server's consumer may be the new one: its address has changed, or could not be looked up
		r.Seats = slices.DeleteFunc(r.Seats, func(s seat) bool { return s.Server != anywhere && !present[s.Server] })
	}
	for _, server := range f.Servers {
		r.mark(f, seatOf(server), present[seatOf(server)])
	}
	r.Count = int64(len(consumers)) // if the list lags behind the number, it is read again
	r.Untied = untied
}

func (r *roll) mark(f *facts, server int64, present bool) {
	i := slices.IndexFunc(r.Seats, func(s seat) bool { return s.Server == server })
	switch {
	case i < 0 && present:
		r.Seats = append(r.Seats, seat{Server: server, Since: f.now})
	case i < 0:
	case !present && r.Seats[i].Gone == 0:
		r.Seats[i].Gone = f.now
	case present && r.Seats[i].Gone != 0:
		if !f.Restart || f.lastRestart() < r.Seats[i].Gone-Stamp(f.For/time.Second) {
			r.Seats[i].Since = f.now // it came back by itself, so it may be one that comes and goes
		}
		r.Seats[i].Gone = 0
	}
}

// serverOf names a seat's server; "" if it is none of the rule's.
func serverOf(f *facts, s seat) string {
	for _, server := range f.Servers {
		if seatOf(server) == s.Server {
			return server
		}
	}
	return ""
}
