package pass

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"protect/protect/rules"
	"protect/protect/testkit/lab"
)

func TestWithNowhereToRememberTheClockSpacesTheAlerts(t *testing.T) {
	file := &rules.File{State: lab.Write(t, filepath.Join(t.TempDir(), "state"), "", 0o644), Timezone: time.UTC}
	saved := time.Date(2027, 1, 2, 9, 20, 3, 0, time.UTC)
	lab.Must(t, os.Chtimes(file.State, saved, saved))
	var told []string
	for minute := 1; minute < 150; minute++ {
		started := saved.Truncate(time.Minute).Add(time.Duration(minute)*time.Minute + time.Second)
		if dueByClock(file, started) {
			told = append(told, started.Format("15:04"))
		}
	}
	if !slices.Equal(told, []string{"09:21", "10:00", "11:00"}) {
		t.Error(told)
	}
}
