package decide

import (
	"time"

	"protect/protect/reading"
)

// lastHour is the work that the broker's samples showed. It tells a hang from a long task for Celery workers that are
// seldom busy. Those acknowledge a task when they start it, so that no pass ever sees how long one takes.
type lastHour struct {
	Done      int64
	Gap       int64 // seconds of the longest stretch between two pieces of work
	Restarted bool  // messages came back, so a pool may have started all its tasks together

	idle time.Duration
}

func (l *lastHour) code(c *codec) {
	c.int(&l.Done)
	c.int(&l.Gap)
	c.flags(&l.Restarted)
}

func (l *lastHour) add(s step, elapsed time.Duration) {
	l.Restarted = l.Restarted || s.redelivered > 0 || s.reset
	l.idle += elapsed
	if s.done == 0 {
		return
	}
	if l.Done > 0 {
		l.Gap = max(l.Gap, int64(l.idle/time.Second))
	}
	l.Done += s.done
	l.idle = 0
}

// limit rests on two facts. Full workers run no more tasks at a time than they hold, so if they hold 8 and did 248 in
// the hour, a task takes 2 minutes at most. And tasks that began one after the other end one after the other.
func (l lastHour) limit(h holder) time.Duration {
	if h.places == 0 || l.Done <= h.places*3/2 {
		return unknownLimit
	}
	longestTask := time.Hour * time.Duration(h.places) / time.Duration(l.Done-h.places)
	limit := 2 * longestTask
	if !l.Restarted {
		limit = min(limit, pauseFactor*time.Duration(l.Gap*max(1, h.among))*time.Second)
	}
	return max(quickLimit, limit.Round(time.Minute))
}

// celeryPlaces takes every worker to be as large as the fullest.
func celeryPlaces(q reading.Queue) int64 {
	if !allCelery(q) {
		return 0
	}
	var fullest int64
	for _, c := range q.Consumers {
		if c.Channel != nil {
			fullest = max(fullest, c.Channel.Held)
		}
	}
	return max(q.Held, fullest*int64(len(q.Consumers)))
}
