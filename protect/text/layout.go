package text

import (
	"slices"
	"strings"

	"github.com/rivo/uniseg"
)

// Table lines up rows in columns, by their width on a terminal. Cells are made printable.
func Table(rows [][]string) []string {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			if i < len(row)-1 {
				widths[i] = max(widths[i], uniseg.StringWidth(Printable(cell)))
			}
		}
	}
	lines := make([]string, len(rows))
	for n, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			cell = Printable(cell)
			line.WriteString(cell)
			if i < len(row)-1 {
				line.WriteString(strings.Repeat(" ", widths[i]-uniseg.StringWidth(cell)+2))
			}
		}
		lines[n] = strings.TrimRight(line.String(), " ")
	}
	return lines
}

// Sparkline draws counts as bars. Only zero gets the lowest bar.
func Sparkline(counts []int64) string {
	if len(counts) == 0 {
		return ""
	}
	bars, top := []rune("▁▂▃▄▅▆▇█"), max(1, slices.Max(counts))
	line := make([]rune, len(counts))
	for i, n := range counts {
		line[i] = bars[(max(0, n)*int64(len(bars)-1)+top-1)/top]
	}
	return string(line)
}
