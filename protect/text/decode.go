package text

import (
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MiB is the unit of the limits on input.
const MiB = 1 << 20

// Read returns a text file as an editor saved it: a byte order mark is dropped, and
// UTF-16 that has one becomes UTF-8. More than limit bytes is an error.
func Read(r io.Reader, limit int64) (string, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), limit+1))
	if int64(len(text)) > limit {
		return "", fmt.Errorf("larger than the limit of %d MiB", limit/MiB)
	}
	return string(text), err
}
