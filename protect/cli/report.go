package cli

import (
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"protect/protect/journal"
	"protect/protect/rules"
	"protect/protect/text"
	"protect/protect/tools/report"
)

// reportRows is as many queues or servers as fit a screen.
const reportRows = 20

func (a *app) historyCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "report", Usage: "rank queues and servers by their incidents, or tell one queue's story",
		ArgsUsage: "[QUEUE]", Action: a.report,
		Flags: placeFlags(
			jsonFlag(), toggle("csv", "print CSV"), toggle("stations", "show each station's files and delays instead"),
			&cli.StringFlag{Name: "since", Value: "7d", Usage: "start `WHEN`: a time ago, or a date such as 2027-01-31"},
		),
	}}
}

func (a *app) report(c *cli.Context) error {
	if err := checkReportUsage(c); err != nil {
		return err
	}
	file, err := loadInForce(c)
	if err != nil {
		return err
	}
	now := time.Now().Truncate(time.Second)
	since, err := parseSince(c.String("since"), now, file.Timezone)
	if err != nil {
		return err
	}
	if c.Bool("stations") {
		return a.reportStations(c, file, since, now)
	}
	if c.Args().Present() {
		return a.story(c, file, since, now)
	}
	tally := report.New(since, file.Timezone)
	if err := a.readLog(file, tally.Add); err != nil {
		return err
	}
	switch report := tally.Report(now); {
	case c.Bool("json"):
		return a.printJSON(report)
	case c.Bool("csv"):
		return csv.NewWriter(a.stdout).WriteAll(reportRecords(report))
	default:
		return a.printLines(reportLines(report)...)
	}
}

func checkReportUsage(c *cli.Context) error {
	switch hasQueue := c.Args().Present(); {
	case c.Bool("json") && c.Bool("csv"):
		return usage(errors.New("give either --json or --csv"))
	case hasQueue && c.Args().First() == "":
		return usage(errors.New("the queue's name is empty"))
	case hasQueue && c.Bool("stations"):
		return usage(errors.New("--stations takes no QUEUE"))
	case hasQueue && c.Bool("csv"):
		return usage(text.Hint(errors.New("one queue's story has no CSV form"), "use --json"))
	case !hasQueue && (c.IsSet("broker") || c.IsSet("vhost")):
		return usage(errors.New("--broker and --vhost need a QUEUE"))
	}
	return arguments(c, 0, 1)
}

func parseSince(given string, now time.Time, zone *time.Location) (time.Time, error) {
	if date, err := time.ParseInLocation(time.DateOnly, given, zone); err == nil {
		return date, nil
	}
	ago, err := text.ParseDuration(given)
	if err != nil {
		return time.Time{}, usage(fmt.Errorf("--since: %w, nor a date such as 2027-01-31", err))
	}
	return now.Add(-ago), nil
}

func (a *app) readLog(file *rules.File, visit func(journal.Event)) error {
	warnings, err := journal.Read(file.Log, visit)
	for _, warning := range warnings {
		a.printError(errors.New("warning: " + warning))
	}
	return err
}

func reportLines(r report.Report) []string {
	since, total := r.Since.Format("2006-01-02 15:04 MST"), r.Total
	if len(r.Queues) == 0 {
		return []string{"No incidents since " + since + "."}
	}
	places := map[[2]string]bool{}
	for _, row := range r.Queues {
		if row.Queue != "" {
			places[[2]string{row.Broker, row.Vhost}] = true
		}
	}
	rows := slices.Concat([][]string{reportHeadings("QUEUE")}, topRows(r.Queues, len(places) > 1), [][]string{reportCells("all", total)})
	if len(r.Servers) > 0 {
		rows = slices.Concat(rows, [][]string{nil, reportHeadings("SERVER")}, topRows(r.Servers, false))
	}
	title := fmt.Sprintf("%s since %s, %d still open.", text.Count(total.Incidents, "incident"), since, total.Open)
	lines := append([]string{title, ""}, text.Table(rows)...)
	if max(len(r.Queues), len(r.Servers)) > reportRows {
		lines = append(lines, "", fmt.Sprintf("Each list shows its worst %d; --csv and --json give all.", reportRows))
	}
	return lines
}

func reportHeadings(first string) []string {
	return []string{first, "INCIDENTS", "RESTARTS", "HELPED", "DID NOT", "FAILED", "MEDIAN", "WORST", "0h    6h    12h   18h", "KINDS"}
}

func topRows(rows []*report.Row, withPlace bool) (cells [][]string) {
	for _, row := range rows[:min(len(rows), reportRows)] {
		name := row.Queue + row.Server
		switch {
		case name == "":
			name = strings.TrimSuffix("broker "+row.Broker+", vhost "+row.Vhost, ", vhost ")
		case withPlace:
			name += fmt.Sprintf(" (%s, %s)", row.Broker, row.Vhost)
		}
		cells = append(cells, reportCells(name, row))
	}
	if len(rows) > reportRows {
		cells = append(cells, []string{fmt.Sprintf("and %d more", len(rows)-reportRows)})
	}
	return cells
}

func reportCells(name string, r *report.Row) []string {
	about := func(seconds *int64) string {
		if seconds == nil {
			return "-"
		}
		return text.About(time.Duration(*seconds) * time.Second)
	}
	return slices.Concat([]string{name}, numerals(r.Incidents, r.Restarts, r.Helped, r.NotHelped, r.Failed),
		[]string{about(r.Median), about(r.Worst), text.Sparkline(r.ByHour[:]), kindCounts(r)})
}

func kindCounts(r *report.Row) string {
	var parts []string
	for _, kind := range slices.SortedFunc(maps.Keys(r.Kinds), journal.Kind.Compare) {
		parts = append(parts, fmt.Sprintf("%d %s", r.Kinds[kind], kind))
	}
	return strings.Join(parts, ", ")
}

func numerals[N int | int64](numbers ...N) (texts []string) {
	for _, n := range numbers {
		texts = append(texts, strconv.FormatInt(int64(n), 10))
	}
	return texts
}

func reportRecords(r report.Report) [][]string {
	head := strings.Fields("broker vhost queue server kinds incidents open restarts helped not_helped failed median_recovery_seconds worst_recovery_seconds")
	for hour := range 24 {
		head = append(head, fmt.Sprintf("hour_%02d", hour))
	}
	records := [][]string{head}
	for _, row := range slices.Concat(r.Queues, r.Servers) {
		recovery := []string{"", ""}
		if row.Median != nil {
			recovery = numerals(*row.Median, *row.Worst)
		}
		records = append(records, slices.Concat(
			[]string{notFormula(row.Broker), notFormula(row.Vhost), notFormula(row.Queue), notFormula(row.Server), kindCounts(row)},
			numerals(row.Incidents, row.Open, row.Restarts, row.Helped, row.NotHelped, row.Failed), recovery, numerals(row.ByHour[:]...)))
	}
	return records
}

// notFormula keeps a spreadsheet from running a name.
func notFormula(name string) string {
	name = text.Printable(name)
	if strings.IndexAny(strings.TrimSpace(name), "=+-@＝＋－＠") == 0 {
		return "'" + name
	}
	return name
}
