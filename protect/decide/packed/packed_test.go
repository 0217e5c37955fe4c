package packed

import (
	"math"
	"slices"
	"testing"
)

func TestNumbersComeBackWithoutTrailingZeros(t *testing.T) {
	for _, c := range []struct{ written, read []int64 }{
		{nil, nil},
		{[]int64{0, 0}, nil},
		{[]int64{0, -1, 0, 300, 0, 0}, []int64{0, -1, 0, 300}},
		{[]int64{math.MinInt64, math.MaxInt64}, []int64{math.MinInt64, math.MaxInt64}},
	} {
		got, err := Numbers(Text(c.written...))
		if err != nil || !slices.Equal(got, c.read) {
			t.Errorf("%v came back as %v, %v", c.written, got, err)
		}
	}
}

// State files hold this text, so it may never change.
func TestTheFormatIsFixed(t *testing.T) {
	if got := string(Text(1, -1, 300, 0)); got != "AgHYBA" {
		t.Errorf("got %q", got)
	}
}

func TestDamagedTextIsRefused(t *testing.T) {
	for _, text := range []string{"A", "a b", "AgHY", "AgHYBA==", "////////////////"} {
		if got, err := Numbers([]byte(text)); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}
