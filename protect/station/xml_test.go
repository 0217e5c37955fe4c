package station

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func declared(encoding, body string) string {
	return `<?xml version="1.0" encoding="` + encoding + `"?>` + "\r\n" + body
}

func inUTF16(order unicode.Endianness, text string) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

const inGBK = "<\xc6\xf8\xce\xc2 a='\x81\x5c'>1</\xc6\xf8\xce\xc2>"

var wellFormed = []string{
	"<a/>", "<a b='1' c='2'><b>&lt;&#x41;<![CDATA[<]]></b><!-- c --></a>", "<p:a xmlns:p='u' p:b='1' b='2'></p:a>",
	declared("GBK", inGBK), declared("gb2312", inGBK), declared("GB18030", "<a>\x81\x30\x81\x30</a>"),
	declared("ISO-8859-1", "<a>\xb0C</a>"), declared("utf8", "<a>气温</a>"),
	"\ufeff" + declared("UTF-8", "<a>气温</a>"), "\ufeff" + declared("GBK", "<a>温</a>"),
	inUTF16(unicode.LittleEndian, declared("UTF-16", "<a>气温</a>")), inUTF16(unicode.BigEndian, "<a>气温</a>"),
	`<!DOCTYPE a [<!ENTITY e SYSTEM "never-read">]><a>&e;</a>`,
	entityBomb(),
}

func entityBomb() string {
	text := `<!DOCTYPE a [<!ENTITY e0 "ha">`
	for i := range 20 {
		text += fmt.Sprintf(`<!ENTITY e%d "%s">`, i+1, strings.Repeat(fmt.Sprintf("&e%d;", i), 10))
	}
	return text + "]><a>&e20;</a>"
}

// A file goes at once when it is well formed, so no part of one may pass for whole.
func TestOnlyWholeXMLIsWellFormed(t *testing.T) {
	for _, text := range wellFormed {
		if err := checkXML([]byte(text)); err != nil {
			t.Errorf("%.80q: %v", text, err)
		}
		for n := range len(text) {
			if checkXML([]byte(text[:n])) == nil {
				t.Errorf("%q passed", text[:n])
			}
		}
	}
}

func TestMalformedXML(t *testing.T) {
	for text, want := range map[string]string{
		"<a/><a/>":                        "it has 2 root elements",
		"<a/>x":                           "line 1: there is text outside the root element",
		"<a>\n<b></a></b>":                "line 2: </a> does not close",
		"<a b='1' b='2'/>":                "the attribute b is given twice",
		"<a>&nbsp;</a>":                   "&nbsp;",
		"<a>\xc6\xf8</a>":                 "invalid UTF-8",
		"<a>\x00</a>":                     "illegal character",
		declared("GBK", "<a>温</a>"):       "not in that encoding",
		declared("UTF-16", "<a></a>\r\n"): "byte order mark",
		declared("Klingon", "<a/>"):       "unknown encoding",
		strings.Repeat("<a>", 20_000):     "limit of 10000",
		strings.Repeat(declared("GBK", ""), 100_000) + "<a/>": "more than once",
	} {
		if err := checkXML([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzXML(f *testing.F) {
	for _, text := range wellFormed {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if checkXML(data) == nil && checkXML(append(data, "<a>"...)) == nil {
			t.Error("it passed with an open element after it")
		}
	})
}
