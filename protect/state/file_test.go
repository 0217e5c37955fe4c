package state

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"protect/protect/testkit/lab"
)

// packed is stored as text, as what is learnt of a queue is.
type packed struct{ A, B string }

func (p packed) MarshalText() ([]byte, error) { return []byte(p.A + "," + p.B), nil }

func (p *packed) UnmarshalText(text []byte) error {
	p.A, p.B, _ = strings.Cut(string(text), ",")
	return nil
}

type clocks struct {
	Moved int `json:"m,omitempty"`
	Small int `json:"M,omitempty"`
}

type item struct {
	clocks
	Packed packed `json:"p,omitzero"`
	Nested clocks `json:"n,omitzero"`
}

type sample struct {
	Header
	Items map[string]*item `json:"items"`
}

func TestZeroValuesTakeNoRoomAndTheRestComesBack(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	saved := &sample{Items: map[string]*item{"idle": {}, "地\n": {clocks{1, 2}, packed{`<"\`, "b"}, clocks{Moved: 3}}}}
	lab.Must(t, Save(path, 1, saved))
	const want = `{"version":1,"items":{"idle":{},"地\n":{"m":1,"M":2,"p":"\u003c\"\\,b","n":{"m":3}}}}` + "\n"
	if got, _ := os.ReadFile(path); string(got) != want {
		t.Errorf("%s", got)
	}
	loaded := &sample{}
	lab.Must(t, Load(path, 1, loaded))
	if difference := cmp.Diff(saved, loaded, cmp.AllowUnexported(item{})); difference != "" {
		t.Error(difference)
	}
}

func TestOnlyANewerVersionIsNotDamage(t *testing.T) {
	for stored, damaged := range map[string]bool{
		`{"version":2}`:               false,
		`{"items":7,"version":2}`:     false,
		`{"items":7,"version":1}`:     true,
		`{"version":1,"items":{"a":{`: true,
		`{"version":1}{"version":1}`:  true,
		`{}`:                          true,
		`null`:                        true,
		``:                            true,
	} {
		err := Load(lab.Write(t, filepath.Join(t.TempDir(), "state"), stored, 0o644), 1, &sample{})
		if err == nil || errors.Is(err, ErrDamaged) != damaged {
			t.Errorf("%s: %v", stored, err)
		}
	}
}
