package decide

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"protect/protect/journal"
	"protect/protect/reading"
	"protect/protect/rules"
	"protect/protect/testkit/lab"
	made "protect/protect/testkit/traffic"
)

// rig runs passes over one made-up queue, with no setting but the rule that it is given.
type rig struct {
	t      *testing.T
	file   *rules.File
	id     rules.ID
	memory Memory
	queue  *made.Queue
	now    time.Time
	report *Report
	silent []time.Time
}

func newRig(t *testing.T, rule string, workers made.Workers, seed int, from time.Time, arrivals []time.Time) *rig {
	var servers []string
	for i := range workers.Count {
		servers = append(servers, fmt.Sprintf("%q", made.Server(i)))
	}
	file, err := rules.Parse("rules.toml", "/etc", fmt.Sprintf(
		"timezone = 'Asia/Shanghai'\n[broker.main]\n[[rule]]\nqueue = 'q'\ncommand = 'true'\nservers = [%s]\n%s",
		strings.Join(servers, ", "), rule))
	lab.Must(t, err)
	queue := made.NewQueue(made.Seeded(seed), workers, from, arrivals)
	return &rig{t: t, file: file, id: file.Rules[0].ID("q"), queue: queue, now: from}
}

func (s *rig) readings() Readings {
	need, _ := WantsOf(s.file, &s.memory, s.now)[s.id.Place].Need(s.id.Name)
	shown := s.queue.Read(need.Past != reading.NoPast)
	if shown.Messages == 0 && !need.Arrivals { // as little as a reader may give
		shown.Counters = nil
		shown.Past = nil
	}
	return Readings{s.id.Place: {Queues: map[string]reading.Queue{s.id.Name: shown}}}
}

func (s *rig) pass(p made.Pass) Outcome {
	s.now = p.At
	s.queue.Run(p.At)
	if p.Restarted {
		s.queue.RestartBroker()
	}
	outcome := Pass(s.file, &s.memory, s.readings(), p.At)
	s.memory.Record(outcome.Restarts, make([]Result, len(outcome.Restarts)))
	s.report = outcome.Reports[0]
	for _, alert := range outcome.Alerts {
		if alert.Event.Event == journal.Silent {
			s.silent = append(s.silent, p.At)
		}
	}
	return outcome
}

// store sends the memory through its stored form, and returns the size of the queue's part.
func (s *rig) store() int {
	stored, err := json.Marshal(s.memory)
	lab.Must(s.t, err)
	s.memory = Memory{}
	lab.Must(s.t, json.Unmarshal(stored, &s.memory))
	stored, err = json.Marshal(s.memory.Queues.get(s.id))
	lab.Must(s.t, err)
	return len(stored)
}

// runUntil makes the passes of a cron job.
func (s *rig) runUntil(end time.Time) {
	for p := range made.Passes(made.Seeded(int(s.now.Unix())), s.now.Add(time.Minute), end) {
		s.pass(p)
		if p.At.Minute() == 0 {
			s.store()
		}
	}
}

// stepUntil makes passes as a scenario does.
func (s *rig) stepUntil(end time.Time, step time.Duration) {
	for at := s.now.Add(step); !at.After(end); at = at.Add(step) {
		s.pass(made.Pass{At: at})
		s.store()
	}
}

// dayAt is a moment of a day, counted from Monday, 1 March 2027.
func dayAt(day int, hour float64) time.Time {
	return time.Date(2027, 3, 1+day, 0, int(hour*60), 0, 0, shanghai)
}

func fedBy(t *testing.T, rule string, feed made.Feed) *rig {
	decoder := made.Workers{Count: 1, Pool: 1, Prefetch: 20, Task: made.Uniform(0, time.Second)}
	arrivals := feed(made.Seeded(1), dayAt(0, 0), dayAt(40, 0))
	s := newRig(t, "silent_after = 'auto'\n"+rule, decoder, 1, dayAt(0, 0), arrivals)
	s.pass(made.Pass{At: s.now})
	return s
}

func (s *rig) wantOneAlert(from time.Time, within time.Duration) {
	s.t.Helper()
	if len(s.silent) != 1 || s.silent[0].Before(from) || s.silent[0].Sub(from) > within {
		s.t.Errorf("silent at %v, want once within %v of %v", s.silent, within, from)
	}
}

var (
	eachMinute = made.Every(time.Minute, 10*time.Second)
	eachHour   = made.Every(time.Hour, 3*time.Minute)
	inDaylight = made.Every(10*time.Minute, 30*time.Second).Between(6, 20)
	inOffice   = made.Random(4*time.Minute).Between(9, 17).Weekdays()
)

func TestLearntSilenceIsFoundInTime(t *testing.T) {
	for name, c := range map[string]struct {
		feed   made.Feed
		within time.Duration
		short  string
	}{
		"every minute": {eachMinute, 15 * time.Minute, "10m"},
		"hourly":       {eachHour, 150 * time.Minute, "2h"},
		"twice a day":  {made.At(10*time.Minute, 8, 20), 48 * time.Hour, "1d"},
		"by day":       {inDaylight, 45 * time.Minute, "m busy"},
		"office hours": {inOffice, 2 * time.Hour, "m busy"},
	} {
		t.Run(name, func(t *testing.T) {
			stop := dayAt(15, 11)
			s := fedBy(t, "", c.feed.Down(stop, 3*made.Day))
			s.runUntil(dayAt(7, 0))
			if s.report.Silence.Short != "learning" {
				t.Errorf("after a week: %+v", s.report.Silence)
			}
			s.runUntil(dayAt(19, 0))
			s.wantOneAlert(stop, c.within)
			if s.report.Verdict != journal.OK || !strings.Contains(s.report.Silence.Short, c.short) {
				t.Errorf("afterwards: %s, %+v", s.report.Verdict, s.report.Silence)
			}
			if size := s.store(); size > 180 {
				t.Errorf("the queue takes %d bytes", size)
			}
		})
	}
}

func TestCheckForetellsTheAlertThatRunRaises(t *testing.T) {
	s := fedBy(t, "", inDaylight.Down(dayAt(9, 21), made.Week))
	s.runUntil(dayAt(9, 23))
	told := Explain(s.file, &s.memory, s.report.Watch, s.readings(), s.now).Silence
	if !strings.HasPrefix(told.Long, "busy 06:00-20:00 every day") {
		t.Errorf("check says %q", told.Long)
	}
	s.stepUntil(dayAt(10, 8), time.Minute)
	s.wantOneAlert(told.At, time.Minute)
}

func TestStepsThatAreHoursApartLearnTheSame(t *testing.T) {
	for name, c := range map[string]struct {
		feed         made.Feed
		step         time.Duration
		quiet, alert time.Duration // after the last step
	}{
		"every minute, by the hour": {eachMinute, time.Hour, 9 * time.Minute, 15 * time.Minute},
		"every minute, by the day":  {eachMinute, made.Day, 9 * time.Minute, 15 * time.Minute},
		"hourly, by the hour":       {made.Every(time.Hour, 0), time.Hour, 2 * time.Hour, 150 * time.Minute},
		"hourly, by six hours":      {made.Every(time.Hour, 0), 6 * time.Hour, 2 * time.Hour, 150 * time.Minute},
		"twice a day":               {made.At(0, 11, 23), 12 * time.Hour, 24 * time.Hour, 48 * time.Hour},
		"by day, by the hour":       {inDaylight, time.Hour, 6 * time.Hour, 405 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			stop := dayAt(10, 0)
			s := fedBy(t, "", c.feed.Down(stop, made.Week))
			s.stepUntil(stop, c.step)
			s.pass(made.Pass{At: stop.Add(c.quiet)})
			s.pass(made.Pass{At: stop.Add(c.alert)})
			s.wantOneAlert(stop.Add(c.alert), 0)
		})
	}
}

func TestAPauseIsNoSilenceAndTeachesNothing(t *testing.T) {
	feed := eachMinute.Down(dayAt(2, 10), 5*time.Hour).Down(dayAt(10, 10), made.Day)
	s := fedBy(t, "", feed)
	for _, day := range []int{2, 10} {
		s.runUntil(dayAt(day, 10))
		s.memory.Pause(Pause{Target: Everything, Until: dayAt(day, 15)}, s.now)
	}
	s.stepUntil(dayAt(10, 16), time.Minute)
	s.wantOneAlert(dayAt(10, 15.15), 5*time.Minute)
}

func TestABrokerThatForgotItsCountersProvesNoSilence(t *testing.T) {
	s := fedBy(t, "", eachMinute.Down(dayAt(9, 14), made.Day))
	s.runUntil(dayAt(9, 10))
	s.pass(made.Pass{At: dayAt(9, 15), Restarted: true})
	s.stepUntil(dayAt(9, 16), time.Minute)
	s.wantOneAlert(dayAt(9, 15.15), 5*time.Minute)
}

func TestHoursAndDatesPutALearntAlertOff(t *testing.T) {
	s := fedBy(t, "hours = ['08:00-18:00']", eachMinute.Down(dayAt(9, 22), made.Day))
	s.runUntil(dayAt(10, 9))
	s.wantOneAlert(dayAt(10, 8.1), 10*time.Minute)

	// Out of season from 11 to 20 March. The feed then begins its day as ever, or fails to.
	for _, returns := range []bool{true, false} {
		off := 10 * made.Day
		if !returns {
			off *= 2
		}
		s = fedBy(t, "dates = ['03-21..03-10']", inDaylight.Down(dayAt(10, 0), off))
		s.runUntil(dayAt(21, 0))
		if !returns {
			s.wantOneAlert(dayAt(20, 6), 45*time.Minute)
		} else if len(s.silent) > 0 {
			t.Errorf("silent at %v", s.silent)
		}
	}
}

func TestAYearOfLearningKeepsTheStateSmall(t *testing.T) {
	const name = len(`"SURF_PQC_A.0001.0041.R001_001":,`)
	workers := made.Workers{Count: 2, Pool: 1, Prefetch: 20, Task: made.Exponential(20 * time.Second)}
	s := newRig(t, "silent_after = 'auto'", workers, 1, dayAt(0, 0), inOffice(made.Seeded(1), dayAt(0, 0), dayAt(400, 0)))
	s.stepUntil(dayAt(340, 0), 2*time.Hour)
	s.runUntil(dayAt(365, 23))
	if size := name + s.store(); size >= 250 || s.memory.Queues.get(s.id).Pace.known().Peak == 0 {
		t.Errorf("%d bytes: %+v", size, s.memory.Queues.get(s.id))
	} else {
		t.Logf("%d bytes", size)
	}
}
