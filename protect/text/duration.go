package text

import (
	"fmt"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

// ParseDuration reads "90s", "1h30m" or "2d", in either letter case and with any spaces.
func ParseDuration(s string) (time.Duration, error) {
	d, err := str2duration.ParseDuration(strings.ToLower(strings.Join(strings.Fields(s), "")))
	if err != nil || d < 0 {
		return 0, fmt.Errorf(`%q is not a duration such as "90s", "5m", "1h30m" or "2d"`, s)
	}
	return d, nil
}

// Duration writes d exactly, the way ParseDuration reads it.
func Duration(d time.Duration) string { return str2duration.String(d) }

// About writes a measured time with no more precision than a reader can use.
func About(d time.Duration) string {
	unit := time.Second
	switch {
	case d >= 48*time.Hour:
		unit = time.Hour
	case d >= 10*time.Minute:
		unit = time.Minute
	}
	return Duration(max(0, d).Round(unit))
}
