package decide

import (
	"cmp"
	"slices"
	"time"

	"protect/protect/reading"
)

// A minute is quick if the queue did quickTimes what it held. The queue is quick once it has done
// quickRun messages in a run of such minutes.
const (
	quickTimes = 5
	quickRun   = 10
	largePool  = 20   // tasks that one consumer may start at once
	longestRun = 1000 // that is worth remembering
)

const longSpell = 20 * time.Minute

// timing is what learning must remember from one reading to the next.
type timing struct {
	Run     int64 // done in the quick minutes before this one
	minute  minute
	pause   pause
	Holding Stamp // something has been held or has waited, without a break, since
}

// minute adds up readings that are less than a minute apart.
type minute struct{ Seconds, Done, Held int64 }

// pause is a stretch in which messages wait and nothing is done.
type pause struct {
	Since    Stamp
	Lead     int64 // done in the minute before it
	FromIdle bool
	Whole    bool  // its beginning was seen
	Waits    Stamp // Celery has had no room for more since; before that, what it held may have been due later
}

func (t *timing) code(c *codec) {
	c.stamp(&t.pause.Since)
	c.int(&t.pause.Lead)
	c.flags(&t.pause.FromIdle, &t.pause.Whole)
	c.int(&t.minute.Seconds)
	c.int(&t.minute.Done)
	c.int(&t.minute.Held)
	c.stamp(&t.pause.Waits)
	c.stamp(&t.Holding)
}

// interval is the time between two readings, as learning sees it.
type interval struct {
	step
	end      Stamp
	elapsed  time.Duration
	inHand   int64 // the most that those who worked held at either end
	byOthers bool  // all that was held is still held by channels that did nothing
	waits    bool  // at its end
	holds    bool  // at its end, messages wait, or Celery holds some that may be due later
	backlog  bool
	from     Stamp // a pause counts from here at the earliest
	teaches  bool  // a pause that ends in it says something of the consumers
	deserted bool  // a steady consumer is gone, so a pause with nothing held is a fault
}

// observePace learns from the last interval, and from the broker's samples if they were read.
func (r *round) observePace(f *facts, comparable bool, channels channelNews) {
	m, w := f.memory, f.work
	m.Pace.age(r.now)
	in := interval{
		step: w.step, end: r.now, elapsed: w.elapsed, waits: w.waits && !w.unseen, backlog: m.Work.Backlog != 0,
		inHand:   max(w.heldBefore, f.queue.Held) - channels.idleHeld,
		holds:    !w.unseen && (w.waits || f.queue.Held > 0 && allCelery(f.queue)),
		byOthers: w.heldBefore > 0 && channels.idleHeld >= w.heldBefore,
		from:     max(m.Fresh, f.alarm.Seen),
		teaches:  m.Outage == 0 && m.Released == 0,
		deserted: f.work.wasDeserted,
	}
	if f.Restart {
		in.from = max(in.from, f.lastRestart())
	}
	switch {
	case comparable:
		m.Pace.learn(&m.Work.timing, in)
		for _, since := range channels.pausesEnded {
			m.Pace.noteWorkerPause(m.Pace.pauseFrom(since, in), in)
		}
	case in.waits:
		whole := r.before != 0 && m.Depth == 0 && !w.reset
		m.Work.timing = timing{pause: pause{Since: r.now, Waits: r.now, FromIdle: true, Whole: whole}}
	default:
		m.Work.timing = timing{}
	}
	if f.queue.Past != nil && !hasUncounted(f.queue) {
		m.Pace.study(f, &m.Work.pause)
	}
	m.Pace.forgetIfBlank(w.waits)
}

func (p *pace) learn(t *timing, in interval) {
	lead := p.noteSpeed(t, in)
	// What was held comes back when a consumer is replaced, so that pause did not end by itself.
	replaced := in.redelivered > 0 && in.redelivered >= in.heldBefore
	if in.done > 0 && t.pause.Since != 0 && !replaced && !in.byOthers {
		p.noteWork(t.pause, t.Holding, in)
	}
	switch {
	case !in.holds:
		t.pause = pause{}
	case replaced || t.pause.Since == 0:
		t.pause = pause{Since: in.end, Lead: lead, FromIdle: true, Whole: true}
	case in.done > 0:
		if t.pause.FromIdle && in.end.since(t.pause.Since) < shortestPause {
			lead += t.pause.Lead // a pool may fill over two readings
		}
		t.pause = pause{Since: in.end, Lead: lead, Whole: true}
	}
	t.pause.Waits = cmp.Or(t.pause.Waits, in.end)
	if !in.waits {
		t.pause.Waits = 0
	}
	t.Holding = cmp.Or(t.Holding, in.end)
	if !in.holds {
		t.Holding = 0
	}
}

// noteSpeed returns how much was done in the latest minute.
func (p *pace) noteSpeed(t *timing, in interval) (done int64) {
	m := &t.minute
	m.Seconds += int64(in.elapsed / time.Second)
	m.Done += in.done
	m.Held = max(m.Held, in.inHand)
	done = m.Done
	perMinute := done * 60 / max(60, m.Seconds-2)
	quick := perMinute > 0 && perMinute >= quickTimes*m.Held
	p.New.Peak = max(p.New.Peak, perMinute)
	var run int64
	if quick {
		run = min(t.Run+done, longestRun)
	}
	p.New.Run = max(p.New.Run, run)
	if met(time.Duration(m.Seconds)*time.Second, time.Minute) {
		*m = minute{}
		t.Run = run
	}
	return done
}

// pauseFrom is the length of a pause that ended in the interval. If much was done in a long
// interval, it may have ended early in it. If it may have been as long as the known ones, it was.
func (p *pace) pauseFrom(since Stamp, in interval) time.Duration {
	length := in.end.since(max(since, in.from))
	known := p.known().longestPause()
	switch {
	case in.elapsed <= shortestPause:
	case in.done > in.heldBefore:
		length -= in.elapsed
	case known > max(0, length-in.elapsed):
		length = min(length, known)
	}
	return length
}

// noteWork learns from a pause, however short, that work has ended.
func (p *pace) noteWork(ended pause, holding Stamp, in interval) {
	length := p.pauseFrom(ended.Since, in)
	if !in.teaches || length > longestLimit {
		return
	}
	before := p.known()
	if in.heldBefore == 0 && length >= shortestPause {
		// Nobody was at work. Once is a consumer that died and was started by hand; again, it is a timetable.
		p.New.Absent = p.New.Absent || !in.deserted
		if in.deserted || !before.Absent {
			return
		}
	}
	if ended.Waits != 0 {
		p.notePause(p.pauseFrom(ended.Waits, in), in)
	}
	p.New.Lull = max(p.New.Lull, int64(length/time.Second))
	if !ended.Whole || length <= 0 {
		return
	}
	if ended.Waits == 0 {
		p.noteLull(length, holding, in)
		return
	}
	p.New.Lead = max(p.New.Lead, ended.Lead)
	p.New.FromIdle = p.New.FromIdle || ended.FromIdle

	// A whole task has been seen after half an hour, when all that was held is done, or when the
	// same long pause comes again.
	watched := int64(sure * length / unknownLimit)
	if in.backlog && in.heldBefore > 0 {
		watched = max(watched, sure*in.done/in.heldBefore)
	}
	if length >= 2*quickLimit && (length-before.longestPause()).Abs() <= length/4 {
		watched = sure
	}
	p.New.Sure = min(sure, p.New.Sure+watched)
}

// noteLull learns from a pause of Celery workers that had room. A task that is due in a minute makes one too, and says
// nothing of how long it runs. So only lulls in a long spell of work count, which show how far apart its tasks are.
func (p *pace) noteLull(length time.Duration, holding Stamp, in interval) {
	if holding != 0 && in.end.since(holding) >= longSpell {
		p.New.Sure = min(sure, p.New.Sure+int64(sure*length/unknownLimit))
	}
}

// noteWorkerPause learns from a pause of one channel. After an hour of those, their length is known.
func (p *pace) noteWorkerPause(length time.Duration, in interval) {
	p.notePause(length, in)
	if in.teaches && length > 0 && length <= longestLimit {
		p.New.SureOfOne = min(sure, p.New.SureOfOne+int64(sure*length/time.Hour))
	}
}

func (p *pace) notePause(length time.Duration, in interval) {
	if in.teaches && length >= shortestPause && length <= longestLimit {
		p.New.Pause = max(p.New.Pause, int64(length/time.Second))
	}
}

// study learns from the broker's samples of the last hour. They show how quick a queue is that is
// usually empty. Their pauses count only from before the first pass: of later ones, the passes know more.
func (p *pace) study(f *facts, current *pause) {
	const offset = Stamp(2 * time.Hour / time.Second) // the samples may be older than the clock
	var history effort
	var t timing
	var hour lastHour
	moments := slices.Concat(f.queue.Past, []reading.Moment{{Queue: f.queue}})
	for i, moment := range moments {
		if moment.Counters == nil {
			return
		}
		next := countOf(*moment.Counters, moment.Held)
		if i == 0 {
			history.count = next
			continue
		}
		elapsed := moments[i-1].Age - moment.Age
		s := history.advance(next, elapsed)
		hour.add(s, elapsed)
		end := f.now - Stamp(moment.Age/time.Second)
		p.learn(&t, interval{
			step: s, end: end + offset, elapsed: elapsed, inHand: max(s.heldBefore, moment.Held),
			waits: moment.Waiting() > 0 && (moment.Ready > 0 || !allCelery(f.queue)), backlog: moment.Ready > 0,
			holds:   moment.Waiting() > 0,
			teaches: p.Sampled == 0 && end <= 1,
		})
	}
	if t.pause.Since != 0 && current.FromIdle {
		current.Lead = max(current.Lead, t.pause.Lead)
	}
	hour.idle = 0
	p.Hour = hour
	p.Sampled = f.now
}
