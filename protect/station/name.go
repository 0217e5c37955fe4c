package station

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"
)

const (
	nameTime = "20060102150405"
	maxName  = 240 // bytes, which leaves room for a tag below the 255 of most file systems
)

// fileName is what the name of an observation file says.
type fileName struct {
	ofCentre   bool // the origin is a centre, not a station
	origin     string
	time       time.Time
	correction string
}

// The patterns compile on first use, so that they cost the other commands nothing.
var (
	nameForm       = pattern(`(?i)^Z_[A-Z\d]+_([IC])_([A-Z\d-]+)_(\d{14})_[A-Z\d]+_([^~.][^~]*\.[A-Z\d]+)$`)
	correctionForm = pattern(`(?i)-(CC[A-X])(\.[A-Z\d]+)+$`)
	deviceName     = pattern(`(?i)^(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[\d¹²³]) *(\.|$)`)
	tagForm        = pattern(`~[0-9a-f]{8}`)
)

func pattern(source string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
}

func parseName(name string) (fileName, error) {
	part := nameForm().FindStringSubmatch(name)
	if part == nil {
		return fileName{}, errors.New("the name is not Z_CLASS_I|C_ORIGIN_yyyyMMddHHmmss_KIND_FREE.ext")
	}
	observed, err := time.Parse(nameTime, part[3])
	if err != nil {
		return fileName{}, fmt.Errorf("%s in the name is not a date and time", part[3])
	}
	parsed := fileName{ofCentre: strings.EqualFold(part[1], "C"), origin: part[2], time: observed}
	if found := correctionForm().FindStringSubmatch(part[4]); found != nil {
		parsed.correction = strings.ToUpper(found[1])
	}
	return parsed, checkPlain(name)
}

// checkPlain accepts only a name that means one visible file in its folder, on Windows too.
func checkPlain(name string) error {
	switch {
	case name == "" || len(name) > maxName:
		return fmt.Errorf("the name must have 1 to %d bytes", maxName)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return errors.New("the name has a control character or is not UTF-8")
	case strings.ContainsAny(name, `/\:*?"<>|`):
		return errors.New(`the name has one of / \ : * ? " < > |`)
	case name[0] == '.' || strings.TrimRight(name, ". ") != name:
		return errors.New("the name starts with a dot, or ends with a dot or a space")
	case deviceName().MatchString(name):
		return errors.New("the name is that of a Windows device")
	}
	return nil
}

// leftAlone reports whether a name marks a file as hidden or unfinished.
func leftAlone(name string) bool {
	return strings.HasPrefix(name, ".") || hasExtension(name, ".tmp") || hasExtension(name, ".part")
}

func hasExtension(name, extension string) bool {
	return strings.EqualFold(filepath.Ext(name), extension)
}

// tagged is the name of a file whose own is taken: NAME~1a2b3c4d.ext. No valid name has a ~.
func tagged(name string, tag []byte) string {
	name = name[:min(len(name), maxName)]
	extension := filepath.Ext(name)
	return fmt.Sprintf("%s~%x%s", strings.TrimSuffix(name, extension), tag[:4], extension)
}

func untagged(stored string) string { return tagForm().ReplaceAllString(stored, "") }
