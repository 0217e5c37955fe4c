package rhythm

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
)

// The stored form has a fixed size, since varints would make it a fifth longer: 18 bytes for the timetable, 8 for
// each clock and 4 for the rest.
const (
	gradesInGroup = 8 // of three bits, in three bytes
	storedSize    = 38
	unsureBit     = 0x80 // beside the days off
)

// MarshalText writes the rhythm in 51 characters.
func (r Rhythm) MarshalText() ([]byte, error) {
	raw := make([]byte, 0, storedSize)
	for first := 0; first < len(r.hours.grades); first += gradesInGroup {
		var group uint32
		for i, g := range r.hours.grades[first : first+gradesInGroup] {
			group |= uint32(g) << (3 * i)
		}
		raw = append(raw, byte(group), byte(group>>8), byte(group>>16))
	}
	for _, g := range []gaps{r.always, r.busy} {
		raw = binary.LittleEndian.AppendUint16(raw, uint16(g.watched))
		raw = binary.LittleEndian.AppendUint16(raw, uint16(g.usual))
		raw = binary.LittleEndian.AppendUint16(raw, uint16(g.spread))
		raw = append(raw, byte(g.longest), byte(g.longestBefore))
	}
	days := r.hours.daysOff
	if r.unsure {
		days |= unsureBit
	}
	// Nothing is overdue while gaps are still being counted, so the two counts share a byte.
	raw = append(raw, r.gapsSeen+r.surprises.points, r.surprises.lastHour, byte(r.surprises.lastLength), days)
	return base64.RawStdEncoding.AppendEncode(nil, raw), nil
}

// UnmarshalText reads what MarshalText wrote. After an error the rhythm is unchanged.
func (r *Rhythm) UnmarshalText(text []byte) error {
	raw, err := base64.RawStdEncoding.AppendDecode(make([]byte, 0, storedSize+2), text)
	if err != nil {
		return fmt.Errorf("the learnt rhythm is damaged: %w", err)
	}
	if len(raw) != storedSize {
		return fmt.Errorf("the learnt rhythm is damaged: it has %d bytes instead of %d", len(raw), storedSize)
	}
	var read Rhythm
	for first := 0; first < len(read.hours.grades); first += gradesInGroup {
		group := uint32(raw[0]) | uint32(raw[1])<<8 | uint32(raw[2])<<16
		for i := range gradesInGroup {
			read.hours.grades[first+i] = grade(group>>(3*i)) & empty
		}
		raw = raw[3:]
	}
	for _, g := range []*gaps{&read.always, &read.busy} {
		g.watched = fine(binary.LittleEndian.Uint16(raw))
		g.usual = fine(binary.LittleEndian.Uint16(raw[2:]))
		g.spread = fine(binary.LittleEndian.Uint16(raw[4:]))
		g.longest, g.longestBefore = coarse(raw[6]), coarse(raw[7])
		raw = raw[8:]
	}
	read.gapsSeen = min(raw[0], learningGaps)
	read.surprises = surprises{points: raw[0] - read.gapsSeen, lastHour: raw[1], lastLength: coarse(raw[2])}
	read.hours.daysOff = raw[3] &^ unsureBit
	read.unsure = raw[3]&unsureBit != 0
	if read.surprises.points > mostPoints {
		return errors.New("the learnt rhythm is damaged: a number is out of range")
	}
	*r = read
	return nil
}
