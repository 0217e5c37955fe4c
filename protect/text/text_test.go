package text

import (
	"strings"
	"testing"
	"time"
)

func TestText(t *testing.T) {
	for got, want := range map[string]string{
		Printable("气象 \x1b[2J\n\xb4\xed\u202e\u0085\ufffd"):             `气象 \x1b[2J\n\xb4\xed\u202e\u0085` + "\ufffd",
		Shorten("气象数据", 10):                                             "气象…",
		Count(1, "queue") + Count(2, "queue"):                           "1 queue2 queues",
		Closest("akc", []string{"get", "ack"}):                          "ack",
		Closest("zzz", []string{"get", "ack"}):                          "",
		About(119500 * time.Millisecond):                                "2m",
		About(49*time.Hour + time.Minute):                               "2d1h",
		Sparkline([]int64{0, 1, 500, 1000}):                             "▁▂▅█",
		strings.Join(Table([][]string{{"气象", "1"}, {"abc", "2"}}), "|"): "气象  1|abc   2",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{"90s": 90 * time.Second, "1H 30M": 90 * time.Minute, "2d": 48 * time.Hour, "0s": 0, "5": -1, "-1s": -1, "": -1, "999999999d": -1} {
		if got, err := ParseDuration(text); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("%q is %v, %v", text, got, err)
		}
	}
}

func TestJSONHoldsNoControlCharacter(t *testing.T) {
	if got, err := JSON("气<\x1b\u009b\u202e\U000e0001", ""); err != nil || string(got) != `"气<\u001b\u009b\u202e\udb40\udc01"`+"\n" {
		t.Errorf("%s, %v", got, err)
	}
}
