package cli

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"protect/protect/rules"
	"protect/protect/text"
	"protect/protect/tools/stations"
)

func (a *app) reportStations(c *cli.Context, file *rules.File, since, now time.Time) error {
	tally := stations.New(since, file.Timezone)
	if err := a.readLog(file, tally.Add); err != nil {
		return err
	}
	switch report := tally.Report(now); {
	case c.Bool("json"):
		return a.printJSON(report)
	case c.Bool("csv"):
		return csv.NewWriter(a.stdout).WriteAll(stationRecords(report))
	default:
		return a.printLines(stationLines(report, now)...)
	}
}

func stationLines(r stations.Report, now time.Time) []string {
	if len(r.Stations) == 0 {
		return []string{"The log names no station. Use the rules file that protect receive runs with."}
	}
	title := fmt.Sprintf("%s since %s", text.Count(r.Total.Files, "file"), r.Since.Format("2006-01-02 15:04 MST"))
	if r.Total.Timed > 0 {
		within, p99 := delayCells(r.Total)
		title += fmt.Sprintf(", %s within 1s, 99%% within %s", within, p99)
	}
	title += fmt.Sprintf(". Overdue: %d of %s.", r.Overdue, text.Count(len(r.Stations), "sender"))
	rows := [][]string{{"STATION", "ROLE", "LAST HEARD", "FILES", "WITHIN 1s", "P99", "STATE"}}
	for _, row := range r.Stations {
		state := string(row.State)
		if row.State != stations.OK {
			state += ": " + row.Rhythm
		}
		if row.ClockAhead > 0 {
			state += fmt.Sprintf("; its clock was ahead for %s", text.Count(row.ClockAhead, "file"))
		}
		within, p99 := delayCells(row.Figures)
		heard := text.About(now.Sub(row.LastHeard)) + " ago"
		rows = append(rows, []string{row.Station, row.Role, heard, fmt.Sprint(row.Files), within, p99, state})
	}
	lines := append([]string{title, ""}, text.Table(rows)...)
	if untimed := r.Total.Files - r.Total.Timed; untimed > 0 {
		lines = append(lines, "", fmt.Sprintf("The delays leave out %s with no time of landing, or a wrong one.",
			text.Count(untimed, "file")))
	}
	return lines
}

func delayCells(f stations.Figures) (within, p99 string) {
	if f.Timed == 0 {
		return "-", "-"
	}
	delay := time.Duration(*f.P99) * time.Millisecond
	p99 = delay.String()
	if delay >= time.Minute {
		p99 = text.About(delay)
	}
	return fmt.Sprint(*f.Within, "%"), p99
}

func stationRecords(r stations.Report) [][]string {
	records := [][]string{strings.Fields("station role last_heard files timed clock_ahead within_1s_percent p99_ms state rhythm")}
	for _, row := range r.Stations {
		delays := []string{"", ""}
		if row.Timed > 0 {
			delays = []string{fmt.Sprint(*row.Within), fmt.Sprint(*row.P99)}
		}
		records = append(records, slices.Concat(
			[]string{notFormula(row.Station), notFormula(row.Role), row.LastHeard.Format(time.RFC3339)},
			numerals(row.Files, row.Timed, row.ClockAhead), delays, []string{string(row.State), row.Rhythm}))
	}
	return records
}
