package words

import "fmt"

// Hint adds to an error the line that says what to do about it.
func Hint(err error, format string, args ...any) error {
	return fmt.Errorf("%w\nhint: %s", err, fmt.Sprintf(format, args...))
}
