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
	stamp      string    // the time as it is written
	time       time.Time // zero if the stamp leaves parts of it open
	correction string
}

// The patterns compile on first use, so that they cost the other commands nothing.
var (
	nameForm = pattern(`(?i)^Z_[A-Z\d]+_([IC])_([A-Z\d-]+)_(\d{14})_[A-Z\d]+_([^~.][^~]*\.[A-Z\d]+)$`)
	wmoForm  = pattern(`(?i)^(?:ZM?_|[TAW]M?_[^_~]+)_(C)_([A-Z\d]+)_([\d-]{14})((?:_[^~]*)?(?:\.[A-Z\d]+)+)$`)
	// A correction ends a national name, and the heading of a WMO bulletin.
	correctionForm = pattern(`(?i)(-CC[A-X])(?:\.[A-Z\d]+)+$|^AM?_[A-Z]{4}\d\d[A-Z]{4}\d{6}((?:CC|RR|AA)[A-Z])_`)
	deviceName     = pattern(`(?i)^(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[\d¹²³]) *(\.|$)`)
	tagForm        = pattern(`~[0-9a-f]{8}(\.[^.]*)?$`)
)

func pattern(source string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
}

func parseName(name string) (fileName, error) {
	part := nameForm().FindStringSubmatch(name)
	if part == nil {
		part = wmoForm().FindStringSubmatch(name)
	}
	if part == nil {
		return fileName{}, errors.New("the name is not Z_CLASS_I|C_ORIGIN_yyyyMMddHHmmss_KIND_FREE.ext, nor a WMO name")
	}
	parsed := fileName{ofCentre: strings.EqualFold(part[1], "C"), origin: part[2], stamp: part[3]}
	if !strings.Contains(parsed.stamp, "-") {
		var err error
		if parsed.time, err = time.Parse(nameTime, parsed.stamp); err != nil {
			return fileName{}, fmt.Errorf("%s in the name is not a date and time", parsed.stamp)
		}
	}
	_, mark, _ := cutCorrection(name)
	parsed.correction = strings.ToUpper(strings.TrimPrefix(mark, "-"))
	return parsed, checkPlain(name)
}

// cutCorrection splits a name around its mark of a correction, such as -CCA, if it has one.
func cutCorrection(name string) (before, mark, after string) {
	upper := strings.ToUpper(name)
	if !strings.Contains(upper, "-CC") && !strings.HasPrefix(upper, "A") { // the pattern is slow, and few need it
		return name, "", ""
	}
	at := correctionForm().FindStringSubmatchIndex(name)
	if at == nil {
		return name, "", ""
	}
	start, end := max(at[2], at[4]), max(at[3], at[5])
	return name[:start], name[start:end], name[end:]
}

// familyOf is the same for all versions of a file and of its corrections.
func familyOf(stored string) string {
	before, _, after := cutCorrection(untagged(stored))
	return strings.ToUpper(before + after)
}

// forerunners are the names that a correction follows: for -CCC the original, -CCA and -CCB.
func forerunners(name string) []string {
	before, mark, after := cutCorrection(name)
	if mark == "" {
		return nil
	}
	names := []string{before + after}
	stem, last := mark[:len(mark)-1], rune(mark[len(mark)-1])
	for letter := last - (unicode.ToUpper(last) - 'A'); letter < last; letter++ {
		names = append(names, before+stem+string(letter)+after)
	}
	return names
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

func untagged(stored string) string {
	if !strings.Contains(stored, "~") {
		return stored
	}
	return tagForm().ReplaceAllString(stored, "$1")
}
