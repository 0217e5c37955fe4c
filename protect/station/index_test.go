//go:build unix

package station

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"protect/protect/testkit/lab"
)

func numbered(n int) id { return idOf(fmt.Sprint(n), [32]byte{}) }

func filledIndex(tb testing.TB, dir string, n int) index {
	x, err := openIndex(dir, os.O_RDWR)
	lab.Must(tb, err)
	tb.Cleanup(x.close)
	for i := range n {
		if err := x.setLatest(fmt.Sprint(i), numbered(i), time.Now()); err != nil {
			tb.Fatal(err)
		}
	}
	return x
}

func known(x index, from, to int) (n int) {
	for i := from; i < to; i++ {
		if x.isLatest(fmt.Sprint(i), numbered(i)) {
			n++
		}
	}
	return n
}

func TestDamageOnlyMakesTheIndexForget(t *testing.T) {
	const n = 45_000 // reaches the third table
	dir := t.TempDir()
	x := filledIndex(t, dir, n)
	equal(t, []int{known(x, 0, n), known(x, n, 2*n)}, []int{n, 0})

	for _, file := range []*os.File{x.ids.file, x.latest.file} {
		lab.Must(t, file.Truncate(300_007))
		for offset, damage := range map[int64][]byte{0: make([]byte, 4099), 9001: []byte(noise(5000))} {
			_, err := file.WriteAt(damage, offset)
			lab.Must(t, err)
		}
	}
	x = filledIndex(t, dir, 0)
	if left := known(x, 0, n); left < n/4 || known(x, n, 2*n) > 0 {
		t.Fatalf("it still knows %d, and %d that it never had", left, known(x, n, 2*n))
	}
	equal(t, known(filledIndex(t, dir, n), 0, n), n)
}

func TestNewerIndexIsRefused(t *testing.T) {
	s := newStation(t, nil)
	lab.Write(t, s.dir+"/.protect/index", "protect index 2\n", 0o644)
	wantError(t, s.Send(t.Context()), "a newer protect wrote it")
	equal(t, contents(t, s.dir+"/.protect")["index"], "protect index 2\n")
}

// testdata/v1/station is an archive as format 1 left it, and must never be regenerated. One
// file in it grew after it was sent, one was pruned, and the ledger's last line is torn.
func TestArchiveOfVersion1(t *testing.T) {
	s := newStation(t, nil)
	lab.Must(t, os.CopyFS(s.dir, os.DirFS(filepath.Join(lab.Root(), "testdata/v1/station"))))
	for _, in := range []folder{sending, sendback} {
		for _, name := range s.names(in) {
			s.age(filepath.Join(in.of(s.Sender), name), time.Since(time.Date(2020, 4, 10, 0, 0, 0, 0, time.UTC)))
		}
	}
	s.drop(named("MAT.xml"), "<second/>")
	s.drop(named("PRUNED.xml"), "<pruned/>")
	wantError(t, s.Send(t.Context()), "cannot use amqp://")
	s.holds(Counts{Sent: 2, Sending: 2, Duplicate: 2})
	equal(t, s.verdicts(), map[string]string{named("GREW.txt"): "send: as A", named("WAITS.xml"): "send: as A"})
	equal(t, idOf(named("MAT.xml"), contentOf([]byte("<first/>")).sum).String(), "3939b600f4972bbc2c0ce26ed58ae08d")
}
