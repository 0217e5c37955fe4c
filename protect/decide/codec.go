package decide

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strings"

	"protect/protect/decide/packed"
)

// codec packs a value's fields into a short text, or unpacks them, so that each type lists its
// fields once. Their order is a stored format: new ones go at the end. Zeros at the end take no room.
type codec struct {
	numbers   []int64
	unpacking bool
}

func pack(code func(*codec)) ([]byte, error) {
	c := codec{numbers: make([]int64, 0, 24)}
	code(&c)
	return packed.Text(c.numbers...), nil
}

func unpack(text []byte, code func(*codec)) error {
	numbers, err := packed.Numbers(text)
	code(&codec{numbers: numbers, unpacking: true})
	return err
}

func (c *codec) int(n *int64) {
	switch {
	case !c.unpacking:
		c.numbers = append(c.numbers, *n)
	case len(c.numbers) > 0:
		*n = c.numbers[0]
		c.numbers = c.numbers[1:]
	}
}

func (c *codec) stamp(s *Stamp) { c.int((*int64)(s)) }

// flags packs several booleans as one number.
func (c *codec) flags(flags ...*bool) {
	var n int64
	for i, flag := range flags {
		if *flag {
			n |= 1 << i
		}
	}
	c.int(&n)
	for i, flag := range flags {
		*flag = n&(1<<i) != 0
	}
}

// word packs a text of at most 8 bytes, none of them zero.
func (c *codec) word(word *string) {
	var letters [8]byte
	copy(letters[:], *word)
	n := int64(binary.LittleEndian.Uint64(letters[:]))
	c.int(&n)
	binary.LittleEndian.PutUint64(letters[:], uint64(n))
	*word = strings.TrimRight(string(letters[:]), "\x00")
}

// float turns the bytes around, which makes a whole number small.
func (c *codec) float(f *float64) {
	n := int64(bits.ReverseBytes64(math.Float64bits(*f)))
	c.int(&n)
	*f = math.Float64frombits(bits.ReverseBytes64(uint64(n)))
}
