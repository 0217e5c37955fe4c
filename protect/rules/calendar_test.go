package rules

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"protect/protect/testkit/lab"
)

// The count goes minute by minute and compares the written texts, so it shares nothing with SilentAt.
func TestSilentAtAgreesWithCountingMinutes(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	clock := func() string { return fmt.Sprintf("%02d:%02d", random.IntN(5)*random.IntN(6), 15*random.IntN(4)) }
	for zoneName, days := range map[string][]string{
		"Asia/Shanghai":       {"2027-12-30", "2028-02-27"},
		"Europe/Berlin":       {"2027-03-27", "2027-10-30", "2040-12-30"},
		"America/Santiago":    {"2027-04-02", "2027-09-03"}, // shifts at midnight
		"Australia/Lord_Howe": {"2027-04-02", "2027-10-01"}, // by half an hour
	} {
		zone, err := time.LoadLocation(zoneName)
		lab.Must(t, err)
		for i := range 120 {
			day, _ := time.Parse(time.DateOnly, days[i%len(days)])
			start := day.Add(time.Duration(random.IntN(2*1440)) * time.Minute)
			hours := [][2]string{{clock(), clock()}, {clock(), clock()}}
			off := day.AddDate(0, 0, random.IntN(4)) // the season leaves out the days after this
			from, to := off.AddDate(0, 0, 1+random.IntN(3)).Format("01-02"), off.Format("01-02")
			minutes := 1 + random.IntN(900)
			text := fmt.Sprintf("[[rule]]\nqueue = 'Q'\nsilent_after = '%dm'\nhours = ['%s-%s', '%s-%s']\ndates = ['%s..%s']",
				minutes, hours[0][0], hours[0][1], hours[1][0], hours[1][1], from, to)

			want := start.In(zone)
			for ; minutes > 0; want = want.Add(time.Minute) {
				date, now, open := want.Format("01-02"), want.Format("15:04"), false
				for _, h := range hours {
					open = open || h[0] <= now && now < h[1] || h[0] >= h[1] && (now >= h[0] || now < h[1])
				}
				if open && (from <= date && date <= to || from > to && (date >= from || date <= to)) {
					minutes--
				}
			}
			if got := mustParse(t, text).Rules[0].SilentAt(start, zone); !got.Equal(want) {
				t.Fatalf("%s\nfrom %v: got %v, want %v", text, start.In(zone), got, want)
			}
		}
	}
}

func TestSilentAtEdges(t *testing.T) {
	for keys, want := range map[string]string{
		"":                       "2027-03-01 20:30:30",
		"hours = '06:00-20:00'":  "2027-03-02 06:30:30",
		"hours = '20:00-24:00'":  "2027-03-01 21:00:00",
		"dates = '02-29..02-29'": "2028-02-29 01:00:00",
	} {
		r := mustParse(t, "[[rule]]\nqueue = 'Q'\nsilent_after = '1h'\n"+keys).Rules[0]
		if got := r.SilentAt(time.Date(2027, 3, 1, 19, 30, 30, 0, time.UTC), time.UTC).Format(time.DateTime); got != want {
			t.Errorf("%s: got %s, want %s", keys, got, want)
		}
	}
}
