package wellformed

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
)

const byteOrderMark = "\ufeff"

var errDeclaration = errors.New(
	`a declaration must be the very first thing, and look like <?xml version="1.0" encoding="GBK"?>`)

var declarationForm = form(`<\?xml` +
	pseudoAttribute("version", `1\.\d+`) +
	pseudoAttribute("encoding", `[A-Za-z][\w.-]*`) + `?` +
	pseudoAttribute("standalone", `yes|no`) + `?` + space + `*\?>`)

func pseudoAttribute(key, value string) string {
	return `(?:` + space + `+` + key + space + `*=` + space + `*("(?:` + value + `)"|'(?:` + value + `)'))`
}

// declaration is the <?xml …?> that a document may start with.
type declaration struct {
	length     int
	encoding   string
	standalone bool
}

func readDeclaration(text string) declaration {
	part := declarationForm().FindStringSubmatch(text)
	if part == nil {
		return declaration{}
	}
	return declaration{len(part[0]), strings.Trim(part[2], `"'`), strings.Contains(part[3], "yes")}
}

// decode returns a document as UTF-8. As appendix F of the standard has it, the first bytes
// show UTF-16, and the declaration names every other encoding.
func decode(data []byte) (string, error) {
	switch string(data[:min(2, len(data))]) {
	case "\xff\xfe", "<\x00":
		return decodeUTF16(data, unicode.LittleEndian, "UTF-16LE")
	case "\xfe\xff", "\x00<":
		return decodeUTF16(data, unicode.BigEndian, "UTF-16BE")
	}
	text, marked := strings.CutPrefix(string(data), byteOrderMark)
	declared := readDeclaration(text)
	label := cmp.Or(declared.encoding, "UTF-8")
	charset := lookUp(label)
	switch {
	case charset == nil:
		return "", fmt.Errorf("the encoding %s is unknown", label)
	case charset == unicode.UTF8 && utf8.ValidString(text):
		return text, nil
	case declared.length == 0 && strings.Contains(text, "<?xml "):
		return "", errDeclaration // which is why the encoding was not known
	case charset == unicode.UTF8:
		return "", notIn(label)
	case marked:
		return "", fmt.Errorf("it declares %s, but starts with the byte order mark of UTF-8", label)
	case strings.HasPrefix(strings.ToUpper(label), "UTF-16"):
		return "", notIn(label)
	}
	return decodeExactly(data, charset, label)
}

func decodeUTF16(data []byte, order unicode.Endianness, label string) (string, error) {
	text, err := decodeExactly(data, unicode.UTF16(order, unicode.IgnoreBOM), label)
	if err != nil {
		return "", err
	}
	text = strings.TrimPrefix(text, byteOrderMark)
	switch declared := readDeclaration(text).encoding; strings.ToUpper(declared) {
	case "", "UTF-16", "UTF16", "UNICODE", label:
		return text, nil
	default:
		return "", fmt.Errorf("it declares %s, but is written in %s", declared, label)
	}
}

// lookUp knows the registered names, and those that only browsers know, such as GB2312 for GBK.
func lookUp(label string) encoding.Encoding {
	charset, _ := ianaindex.IANA.Encoding(label)
	if charset == nil {
		charset, _ = htmlindex.Get(label)
	}
	return charset
}

func decodeExactly(data []byte, charset encoding.Encoding, label string) (string, error) {
	text, err := charset.NewDecoder().Bytes(data)
	if err != nil {
		return "", notIn(label)
	}
	// A decoder gives U+FFFD for bad bytes, but a document may also hold that character itself.
	if bytes.Contains(text, []byte("\ufffd")) {
		again, _ := charset.NewEncoder().Bytes(text)
		if !bytes.Equal(again, data) {
			return "", notIn(label)
		}
	}
	return string(text), nil
}

func notIn(label string) error { return errors.New("it has bytes that are not " + label) }
