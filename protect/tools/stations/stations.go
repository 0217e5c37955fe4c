// Package stations tells from a receiver's log how each station is doing.
package stations

import (
	"cmp"
	"slices"
	"time"

	"protect/protect/journal"
	"protect/protect/station"
)

// Prompt is the delay within which a file should arrive.
const Prompt = time.Second

// Report is the figures since a time. A station that was heard only before it is listed too.
type Report struct {
	Since    time.Time `json:"since"`
	Total    Figures   `json:"total"`
	Overdue  int       `json:"overdue"`
	Stations []Row     `json:"stations"` // the overdue first
}

// Row is one station's main or backup.
type Row struct {
	Station   string    `json:"station"`
	Role      string    `json:"role"`
	LastHeard time.Time `json:"last_heard"`
	Figures
	State  State  `json:"state"`
	Rhythm string `json:"rhythm"` // what the state goes by, in words
}

// Figures count files and their delays.
type Figures struct {
	Files      int      `json:"files"`
	Timed      int      `json:"timed"`       // those with a delay that can be right
	ClockAhead int      `json:"clock_ahead"` // those that seem to arrive well before they landed
	Within     *float64 `json:"within_1s_percent"`
	P99        *int64   `json:"p99_ms"`
}

type sender struct{ station, role string }

type history struct {
	pulse
	files  int
	delays []int64
}

// Tally gathers the events of a log.
type Tally struct {
	since     time.Time
	zone      *time.Location
	histories map[sender]*history
}

// New starts a tally that counts files from since, and learns rhythms from the whole log.
func New(since time.Time, zone *time.Location) *Tally {
	return &Tally{since: since, zone: zone, histories: map[sender]*history{}}
}

// Add takes the next event. A duplicate counts, since a backup may send nothing else.
func (t *Tally) Add(e journal.Event) {
	if e.Station == "" || e.Event != station.Received && e.Event != station.Duplicate {
		return
	}
	from := sender{e.Station, e.Role}
	h := t.histories[from]
	if h == nil {
		h = &history{}
		t.histories[from] = h
	}
	h.hear(e.Time.In(t.zone))
	if e.Time.Before(t.since) {
		return
	}
	h.files++
	if e.DelayMS != nil {
		h.delays = append(h.delays, *e.DelayMS)
	}
}

// Report judges the stations at now.
func (t *Tally) Report(now time.Time) Report {
	report := Report{Since: t.since.In(t.zone), Stations: []Row{}}
	var all history
	for from, h := range t.histories {
		row := Row{Station: from.station, Role: from.role, LastHeard: h.last, Figures: h.figures()}
		row.State, row.Rhythm = h.judge(now.In(t.zone))
		if row.State == Overdue {
			report.Overdue++
		}
		report.Stations = append(report.Stations, row)
		all.files += h.files
		all.delays = append(all.delays, h.delays...)
	}
	report.Total = all.figures()
	rank := map[State]int{Overdue: -1}
	slices.SortFunc(report.Stations, func(a, b Row) int {
		mainFirst := cmp.Compare(b.Role, a.Role)
		return cmp.Or(rank[a.State]-rank[b.State], cmp.Compare(a.Station, b.Station), mainFirst)
	})
	return report
}

func (h *history) figures() Figures {
	slices.Sort(h.delays)
	// Even synchronised clocks differ a little, so a slightly negative delay is a short one.
	ahead, _ := slices.BinarySearch(h.delays, -Prompt.Milliseconds())
	timed := h.delays[ahead:]
	figures := Figures{Files: h.files, Timed: len(timed), ClockAhead: ahead}
	if len(timed) == 0 {
		return figures
	}
	prompt, _ := slices.BinarySearch(timed, Prompt.Milliseconds()+1)
	figures.Within = new(float64(prompt*10_000/len(timed)) / 100) // rounded down: 98.999 is not 99
	nearestRank := (99*len(timed) + 99) / 100
	figures.P99 = new(max(0, timed[nearestRank-1]))
	return figures
}
