package notify

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"protect/protect/journal"
	"protect/protect/rules"
	"protect/protect/testkit/lab"
)

var noon = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

func minute(n int) time.Time { return noon.Add(time.Duration(n) * time.Minute) }

func load(tb testing.TB, format string, args ...any) *rules.File {
	tb.Helper()
	file, err := rules.Parse("rules.toml", tb.TempDir(), "timezone = 'UTC'\n"+fmt.Sprintf(format, args...))
	lab.Must(tb, err)
	return file
}

func began(kind journal.Kind, queue string, at int) journal.Notice {
	event := journal.Event{Time: minute(at), Event: kind, Broker: "main", Vhost: "/", Queue: queue, Reason: "why", Output: "OUTPUT"}
	return journal.Notice{Event: event, Since: minute(at)}
}

func ended(kind journal.Kind, queue string, at int) journal.Notice {
	n := began(journal.Resolved, queue, at)
	n.Of, n.Seconds, n.Reason = kind, 60, "well again"
	return n
}

// queued adds each notice in a pass of its own, with a trip through the state file between.
func queued(tb testing.TB, file *rules.File, notices ...journal.Notice) *Outbox {
	o := new(Outbox)
	for _, n := range notices {
		o.Add(file.Notifiers, []journal.Notice{n}, nil, noon, noon)
		text, err := json.Marshal(o)
		lab.Must(tb, err)
		o = new(Outbox)
		lab.Must(tb, json.Unmarshal(text, o))
	}
	return o
}

func TestWhatWaitsIsTold(t *testing.T) {
	file := load(t, "[notify.n]\ncommand = 'x'")
	failed := func(server string) journal.Notice {
		n := began(journal.RestartFailed, "q", 0)
		n.Server = server
		return n
	}
	stall, end := began(journal.Stalled, "q", 0), ended(journal.Stalled, "q", 1)
	for want, notices := range map[string][]journal.Notice{
		"1 stalled\nstalled q at 01-02 12:00: why":                                         {stall},
		"1 resolved\nresolved q at 01-02 12:01: well again":                                {end},
		"1 resolved\nresolved q at 01-02 12:01: well again; it began with: why":            {stall, end},
		"1 stalled\nstalled q at 01-02 12:02: why":                                         {end, began(journal.Stalled, "q", 2)},
		"1 stalled\nstalled q at 01-02 12:02 (2 times): why":                               {stall, end, began(journal.Stalled, "q", 2)},
		"1 resolved\nresolved q at 01-02 12:01 (2 times): well again; it began with: why":  {stall, end, stall, end},
		"1 stalled, 1 silent\nstalled q at 01-02 12:00: why\nsilent q at 01-02 12:00: why": {began(journal.Silent, "q", 0), stall},
		"1 unknown\nunknown broker main at 01-02 12:00: why":                               {began(journal.Unknown, "", 0)},
		"2 restart_failed\nrestart_failed q on a at 01-02 12:00 (2 times): why\nrestart_failed q on b at 01-02 12:00: why": {
			failed("a"), failed("b"), failed("a"),
		},
	} {
		if got := newBatch(file, (*queued(t, file, notices...))["n"]).Summary; !strings.HasPrefix(got, "protect: "+want+"\nprotect ") {
			t.Errorf("got:\n%s\nwant:\n%s", got, want)
		}
	}
}

func TestWhoHears(t *testing.T) {
	file := load(t, `[notify]
		all.command = "x"
		some = {command = "x", events = ["silent", "restart"]}
		file.textfile = "a.prom"`)
	to := func(n journal.Notice, names ...string) journal.Notice {
		n.To = append([]string{}, names...)
		return n
	}
	for i, c := range []struct {
		notice journal.Notice
		want   map[string]int
	}{
		{began(journal.Stalled, "q", 0), map[string]int{"all": 1}},
		{ended(journal.Stalled, "q", 0), map[string]int{"all": 1}},
		{ended(journal.Silent, "q", 0), map[string]int{"all": 1, "some": 1}},
		{began(journal.Restart, "q", 0), map[string]int{"some": 1}},
		{to(began(journal.Silent, "q", 0), "some"), map[string]int{"some": 1}},
		{to(began(journal.Silent, "q", 0)), nil},
	} {
		if got := Pending(queued(t, file, c.notice)); !maps.Equal(got, c.want) {
			t.Errorf("case %d: %v, want %v", i, got, c.want)
		}
	}
}

func TestWhatWaitsForANotifierThatLeft(t *testing.T) {
	const chat = "chat.command = 'x'\n"
	before := load(t, "[notify]\n"+chat+"sms.command = 'x'")
	for name, c := range map[string]struct {
		after            string
		waiting, dropped map[string]int
	}{
		"nothing changed": {chat + "sms.command = 'y'", map[string]int{"sms": 2}, nil},
		"renamed":         {chat + "pager.command = 'x'", map[string]int{"pager": 2}, nil},
		"removed":         {chat, nil, map[string]int{"sms": 2}},
		"another kind":    {chat + "sms.textfile = 'a.prom'", nil, map[string]int{"sms": 2}},
		"fewer events":    {"pager = {command = 'x', events = ['silent']}", map[string]int{"pager": 1}, map[string]int{"sms": 1}},
		"another team's":  {chat + "b.command = 'x'\n[[rule]]\nqueue = 'q'\nnotify = ['chat']", nil, map[string]int{"sms": 2}},
	} {
		o := queued(t, before, began(journal.Stalled, "q", 0), began(journal.Silent, "q", 0))
		o.set("chat", nil)
		dropped := o.Rehome(load(t, "[notify]\n%s", c.after), []string{"chat", "sms"})
		if !maps.Equal(Pending(o), c.waiting) || !maps.Equal(dropped, c.dropped) {
			t.Errorf("%s: %v wait, and %v were dropped", name, Pending(o), dropped)
		}
	}
}

func TestOnlyARecoveryReadsAsOne(t *testing.T) {
	file := load(t, "[notify.n]\ncommand = 'x'")
	for cause, want := range map[journal.Cause]string{
		journal.Recovery:     "resolved",
		journal.NotWatched:   "no longer watched",
		journal.RuleEdited:   "closed without recovery",
		journal.QueueDeleted: "closed without recovery",
		journal.NotExpected:  "closed without recovery",
	} {
		end := ended(journal.Stalled, "q", 1)
		end.Cause = cause
		got := newBatch(file, (*queued(t, file, end))["n"]).Summary
		if !strings.HasPrefix(got, "protect: 1 "+want+"\n"+want+" q at") {
			t.Errorf("%s:\n%s", cause, got)
		}
	}
}

func TestRemindsOncePerRepeatHoweverCronRuns(t *testing.T) {
	file := load(t, "[notify]\nn = {command = 'x', repeat = '1h'}\nnever = {command = 'x', repeat = '0s'}")
	open, random, reminders := []journal.Notice{began(journal.Stalled, "q", 0)}, rand.New(rand.NewPCG(1, 1)), 0
	for last, now := (time.Time{}), noon; now.Before(minute(24*60 + 30)); last, now = now, now.Add(time.Duration(random.Int64N(int64(3*time.Minute)))) {
		var o Outbox
		o.Add(file.Notifiers, nil, open, last, now)
		if reminders += len(o["n"]) + len(o["never"]); o != nil && !strings.Contains(newBatch(file, o["n"]).Summary, "still stalled q since 01-02 12:00") {
			t.Fatal(newBatch(file, o["n"]).Summary)
		}
	}
	if reminders != 24 {
		t.Errorf("%d reminders in a day", reminders)
	}
	o := queued(t, file, open...)
	o.Add(file.Notifiers, nil, open, minute(59), minute(60))
	o.Add(file.Notifiers, []journal.Notice{ended(journal.Stalled, "q", 61)}, nil, minute(60), minute(61))
	if counts := newBatch(file, (*o)["n"]).Counts; !maps.Equal(counts, map[journal.Kind]int{journal.Stalled: 1, journal.Resolved: 1}) {
		t.Errorf("a reminder should not hide a start that was never told: %v", counts)
	}
}

func TestOutboxIsBounded(t *testing.T) {
	file := load(t, "[notify.n]\ncommand = 'x'")
	var o Outbox
	o.Add(file.Notifiers, []journal.Notice{began(journal.Lagging, "still wrong", 0)}, nil, noon, noon)
	for pass := range 3 {
		var fresh []journal.Notice
		for i := range maxPending {
			fresh = append(fresh, began(journal.Stalled, fmt.Sprint(pass, "-", i), 0), ended(journal.Stalled, fmt.Sprint(pass, "-", i), 1))
		}
		o.Add(file.Notifiers, fresh, nil, noon, noon)
	}
	b := newBatch(file, o["n"])
	if len(o["n"]) > maxPending+len(journal.Kinds()) || b.Counts[journal.Stalled] != 3*maxPending || b.Counts[journal.Resolved] != 3*maxPending {
		t.Errorf("%d entries, counts %v", len(o["n"]), b.Counts)
	}
	if !strings.HasPrefix(b.Summary, "protect: 1 lagging, 60000 resolved\nlagging still wrong") {
		t.Error(b.Summary)
	}
}

// Every later release must read this.
func TestStoredOutbox(t *testing.T) {
	const stored = `{"n":[{"time":"2027-01-02T12:01:00Z","event":"resolved","of":"stalled","broker":"main","vhost":"/","queue":"q","seconds":60,"reason":"well again",` +
		`"began":{"time":"2027-01-02T12:00:00Z","event":"stalled","broker":"main","vhost":"/","queue":"q","reason":"why"},"times":1}]}`
	text, err := json.Marshal(queued(t, load(t, "[notify.n]\ncommand = 'x'"), began(journal.Stalled, "q", 0), ended(journal.Stalled, "q", 1)))
	if lab.Must(t, err); string(text) != stored {
		t.Errorf("stored as %s", text)
	}
}
