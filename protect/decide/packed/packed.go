// Package packed writes a few whole numbers as short text, for what the state file keeps about every queue.
package packed

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
)

// Text returns the numbers as signed varints in unpadded base64. Trailing zeros are dropped, so a reader must take
// a number that is not there as zero, and a record can gain numbers at its end.
func Text(numbers ...int64) []byte {
	for len(numbers) > 0 && numbers[len(numbers)-1] == 0 {
		numbers = numbers[:len(numbers)-1]
	}
	raw := make([]byte, 0, 64)
	for _, number := range numbers {
		raw = binary.AppendVarint(raw, number)
	}
	return base64.RawStdEncoding.AppendEncode(nil, raw)
}

// Numbers reads what Text wrote, without the trailing zeros.
func Numbers(text []byte) ([]int64, error) {
	raw, err := base64.RawStdEncoding.AppendDecode(make([]byte, 0, 64), text)
	if err != nil {
		return nil, fmt.Errorf("packed numbers are damaged: %w", err)
	}
	numbers := make([]int64, 0, min(len(raw), 16))
	for len(raw) > 0 {
		number, size := binary.Varint(raw)
		if size <= 0 {
			return nil, fmt.Errorf("packed numbers are damaged: number %d is cut short or too large", len(numbers)+1)
		}
		numbers = append(numbers, number)
		raw = raw[size:]
	}
	return numbers, nil
}
