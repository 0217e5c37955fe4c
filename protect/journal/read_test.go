package journal

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"protect/protect/testkit/lab"
)

func day(n int) string {
	return fmt.Sprintf(`{"time":"2027-01-%02dT00:00:00+08:00","event":"stalled","queue":"%[1]d","later":[{}]}`+"\n", n)
}

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func TestRead(t *testing.T) {
	for name, c := range map[string]struct {
		files          map[string]string // by suffix
		days, warnings string
	}{
		"rotated": {map[string]string{
			"": day(7), ".1": day(6), ".1.gz": zipped(day(6)), ".2.gz": zipped(day(4) + day(5)), ".10.gz": zipped(day(3)), ".3": "",
			"-20270101.gz": zipped(day(1)), "-2027-01-02": day(2), ".lock": day(9), ".bak": day(9), "2": day(9), ".1.swp": day(9),
		}, "1234567", ""},
		"edited on Windows": {map[string]string{"": "\ufeff" + strings.ReplaceAll(day(1)+"\n "+day(2), "\n", "\r\n")}, "12", ""},
		"no last newline":   {map[string]string{"": day(1) + strings.TrimSpace(day(2))}, "12", ""},
		"torn":              {map[string]string{"": day(1) + day(2)[:40] + "\n\x00\x00\n{}\nnull\n" + day(3) + "{"}, "13", "r.log:2: skipped a torn line (5 in this file)"},
		"endless line":      {map[string]string{"": strings.Repeat(" ", 2*maxLine) + day(1) + day(2)}, "2", "r.log:1: skipped a torn line (1 in this file)"},
		"torn gzip":         {map[string]string{".1.gz": strings.TrimRight(zipped(day(1)), "\x00"), "": day(2)}, "12", "r.log.1.gz: skipped the rest: unexpected EOF"},
		"not gzip":          {map[string]string{".1.gz": day(1), "": day(2)}, "2", "r.log.1.gz: skipped: gzip: invalid header"},
		"xz":                {map[string]string{".1.xz": "", "": day(2)}, "2", "r.log.1.xz: skipped; only plain and gzipped logs are read"},
		"none":              {nil, "", "there is no log at r.log yet"},
	} {
		path, days := filepath.Join(t.TempDir(), "r.log"), ""
		for suffix, text := range c.files {
			lab.Write(t, path+suffix, text, 0o644)
		}
		warnings, err := Read(path, func(e Event) { days += e.Queue })
		lab.Must(t, err)
		if got := strings.ReplaceAll(strings.Join(warnings, "\n"), path, "r.log"); days != c.days || got != c.warnings {
			t.Errorf("%s: read days %q with warnings %q", name, days, got)
		}
	}
}

// Whatever the writer can write, the faster parser must read back the same.
func FuzzParse(f *testing.F) {
	f.Add([]byte(day(1)))
	f.Add([]byte(`{"time":"2027-01-01T00:00:00.5Z","event":"restart","queue":"\"地\\\n\ud83d\ude00","shared":["a"],"messages":3}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		event, whole := parse(line)
		written, err := json.Marshal(event)
		if !whole || err != nil {
			return
		}
		var want Event
		lab.Must(t, json.Unmarshal(written, &want))
		if got, _ := parse(written); !cmp.Equal(got, want) {
			t.Error(cmp.Diff(want, got))
		}
	})
}
