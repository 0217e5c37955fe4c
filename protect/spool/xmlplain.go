package spool

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

var plainDeclaration = pattern(`^<\?xml version="1\.0"(?: encoding="([\w-]+)")?(?: standalone="(?:yes|no)")? ?\?>`)

// isPlainXML recognises the usual observation, which has only elements, attributes and text,
// several times faster than encoding/xml, where a backlog would spend half its time. False
// says nothing: the full parser decides. FuzzXML holds the two to one answer.
func isPlainXML(text []byte) bool {
	if found := plainDeclaration().FindSubmatch(text[:min(len(text), 80)]); found != nil {
		var err error
		if text = text[len(found[0]):]; len(found[1]) > 0 && !bytes.EqualFold(found[1], []byte("utf-8")) {
			if text, err = decodeCharset(string(found[1]), text); err != nil {
				return false
			}
		}
	}
	if !utf8.Valid(text) || bytes.Contains(text, []byte("]]>")) || bytes.Contains(text, []byte("\xef\xbf")) { // U+FFFE and U+FFFF
		return false
	}
	for _, c := range text {
		if c == '&' || c < ' ' && !isSpace(c) {
			return false
		}
	}
	var open [][]byte
	for text = skipSpace(text); len(text) > 1 && text[0] == '<' && len(open) < maxDepth; {
		var name []byte
		var ok bool
		if text[1] == '/' {
			name, text = cutName(text[2:])
			if text, ok = bytes.CutPrefix(text, []byte(">")); !ok || len(open) == 0 || !bytes.Equal(name, open[len(open)-1]) {
				return false
			}
			open = open[:len(open)-1]
		} else if name, text = cutName(text[1:]); len(name) == 0 {
			return false
		} else if text, ok = bytes.CutPrefix(skipAttributes(text), []byte(">")); ok {
			open = append(open, name)
		} else if text, ok = bytes.CutPrefix(text, []byte("/>")); !ok {
			return false
		}
		if len(open) == 0 {
			return len(skipSpace(text)) == 0
		}
		text = text[max(0, bytes.IndexByte(text, '<')):]
	}
	return false
}

// skipAttributes stops at the first thing that is not a plain, new attribute.
func skipAttributes(text []byte) []byte {
	seen := make([][]byte, 0, 32)
	for len(text) > 0 && isSpace(text[0]) && len(seen) < cap(seen) {
		text = skipSpace(text)
		name, rest := cutName(text)
		if len(name) == 0 || len(rest) < 2 || rest[0] != '=' || rest[1] != '"' && rest[1] != '\'' {
			break
		}
		value, rest, closed := bytes.Cut(rest[2:], rest[1:2])
		if !closed || bytes.IndexByte(value, '<') >= 0 || slices.ContainsFunc(seen, func(other []byte) bool { return bytes.Equal(other, name) }) {
			break
		}
		text, seen = rest, append(seen, name)
	}
	return text
}

// cutName takes an ASCII name with at most one colon.
func cutName(text []byte) (name, rest []byte) {
	n := 0
	for colon := false; n < len(text); n++ {
		c := text[n]
		if letter := c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_'; letter {
			continue
		}
		if later := c >= '0' && c <= '9' || c == '-' || c == '.' || c == ':' && !colon; n == 0 || !later {
			break
		}
		colon = colon || c == ':'
	}
	return text[:n], text[n:]
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func skipSpace(text []byte) []byte {
	for len(text) > 0 && isSpace(text[0]) {
		text = text[1:]
	}
	return text
}
