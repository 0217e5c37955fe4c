package tomlfile

import (
	"runtime"
	"slices"

	"github.com/BurntSushi/toml"
	"golang.org/x/sync/errgroup"
)

const itemsInAPiece = 250

// run is the [[name]] tables with which a file ends. Each is a document by itself.
type run struct {
	name   string
	starts []int // the offsets of their header lines
}

// decode shares a long run among the cores, since decoding is half the time of a command
// on thousands of rules.
func decode(text string, last run) (map[string]any, error) {
	cuts := []int{0}
	for i := itemsInAPiece; i < len(last.starts); i += itemsInAPiece {
		cuts = append(cuts, last.starts[i])
	}
	pieces, ends := make([]map[string]any, len(cuts)), append(slices.Clone(cuts[1:]), len(text))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range cuts {
		group.Go(func() error {
			_, err := toml.Decode(text[cuts[i]:ends[i]], &pieces[i])
			return err
		})
	}
	if err := group.Wait(); err != nil && len(cuts) > 1 {
		return decode(text, run{}) // for the error's place in the whole text
	} else if err != nil {
		return nil, err
	}
	for _, piece := range pieces[1:] {
		sofar, _ := pieces[0][last.name].([]map[string]any)
		more, _ := piece[last.name].([]map[string]any)
		pieces[0][last.name] = append(sofar, more...)
	}
	return pieces[0], nil
}
