package journal

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"protect/protect/state"
	"protect/protect/text"
)

// Append adds events to the log in one write. It opens the file each time, so rotation
// needs no signal.
func Append(path string, events []Event) error {
	if len(events) == 0 {
		return nil
	}
	file, err := state.OpenAppend(path)
	if err == nil {
		err = errors.Join(write(file, events), file.Close())
	}
	if err != nil {
		return fmt.Errorf("cannot write the log: %w", err)
	}
	return nil
}

func write(file *os.File, events []Event) error {
	var lines bytes.Buffer
	if endsTorn(file) {
		lines.WriteByte('\n')
	}
	for _, event := range events {
		line, err := text.JSON(event, "")
		if err != nil {
			return err
		}
		lines.Write(line)
	}
	_, err := file.Write(lines.Bytes())
	return err
}

// endsTorn reports whether a full disk or a crash cut the last line short.
func endsTorn(file *os.File) bool {
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return false
	}
	var last [1]byte
	_, err = file.ReadAt(last[:], info.Size()-1)
	return err == nil && last[0] != '\n'
}
