package wellformed

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"protect/protect/testkit/lab"
)

func declared(encoding, body string) string {
	return `<?xml version="1.0" encoding="` + encoding + `"?>` + "\r\n" + body
}

func inUTF16(order unicode.Endianness, text string) string {
	encoded, _ := unicode.UTF16(order, unicode.IgnoreBOM).NewEncoder().String(text)
	return encoded
}

const inGBK = "<\xc6\xf8\xce\xc2 a='\x81\x5c'>1</\xc6\xf8\xce\xc2>"

var wellFormed = []string{
	"<a/>", "<a b='1' c='2'><b>&lt;&#x41;<![CDATA[<]]></b><!-- c --></a>", "<p:a xmlns:p='u' p:b='1' b='2'></p:a>",
	"<气温℃ 站号 = '1>2'\n>&#x1F327;\ufffd</气温℃ >", "<?xml-stylesheet href='s'?><rain/>", "<?xml version='1.1'?><rain/>",
	declared("GBK", inGBK), declared("gb2312", inGBK), declared("CP936", inGBK), declared("Windows-936", inGBK),
	"<?xml version\t=\t'1.0'\nencoding = 'gbk' standalone= 'yes' ?>" + inGBK,
	declared("GB18030", "<a>\x81\x30\x81\x30</a>"), declared("GB18030", "<rain note='\x84\x31\xa4\x37'/>"),
	declared("ISO-8859-1", "<a>\xb0C\x81</a>"), declared("utf8", "<a>气温</a>"), "\ufeff" + declared("UTF-8", "<a>气温</a>"),
	inUTF16(unicode.LittleEndian, "\ufeff"+declared("UTF-16", "<a>气温</a>")), inUTF16(unicode.BigEndian, "\ufeff<a>气温</a>"),
	inUTF16(unicode.LittleEndian, declared("utf-16le", "<a>雨</a>")), inUTF16(unicode.BigEndian, declared("UTF-16BE", "<a>\ufffd</a>")),
	`<!DOCTYPE a [<!ENTITY e SYSTEM "never-read">]><a>&e;</a>`, `<!DOCTYPE a PUBLIC "-//A//B" "never-read"><a>&nbsp;</a>`,
	`<!DOCTYPE a [<!ELEMENT a (b?, (c | d)*)> <!-- ] --> <!ATTLIST a k (x|y) "x" n CDATA #IMPLIED>]><a/>`,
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
		if err := Check([]byte(text)); err != nil {
			t.Errorf("%.80q: %v", text, err)
		}
		for n := range len(text) {
			if Check([]byte(text[:n])) == nil {
				t.Errorf("%q passed", text[:n])
			}
		}
	}
}

func TestMalformedXML(t *testing.T) {
	const misplaced = "a declaration must be the very first thing"
	for text, want := range map[string]string{
		"<a/><a/>":                         "more after the end of the root",
		"<a/>&#32;":                        "more after the end of the root",
		"x<a/>":                            `expected the root element, but found "x<a/>"`,
		"<a>\n<b></a></b>":                 "line 2: </a> does not close <b>",
		"<a><b>1":                          "it ends inside <b>",
		"<a b='1' b='2'/>":                 "the attribute b is given twice",
		"<rain mm='1'qc='0'></rain>":       "expected a space or >",
		"<rain><![cdata[1]]></rain>":       "expected a name after <",
		"<rain><!DOCTYPE rain></rain>":     "expected a name after <",
		"<!DOCTYPE a [<!JUNK>]><a/>":       "expected a declaration",
		"<a>&nbsp;</a>":                    "&nbsp; is not declared",
		"<a>wind & rain; hail</a>":         "&amp;",
		"<rain note='&#57120;'/>":          "&#57120; is no character",
		"<a>\xc6\xf8</a>":                  "not UTF-8",
		"<a/><!-- \xd3\xea -->":            "not UTF-8",
		"<a/>\n<!-- \x00 -->":              "line 2: the character U+0000",
		" " + declared("UTF-8", "<a/>"):    misplaced,
		"<?p?>" + declared("GBK", "<a/>"):  misplaced,
		"<a>" + declared("GBK", "</a>"):    misplaced,
		"\n" + declared("GBK", inGBK):      misplaced,
		"<a/><?XML version='1.0'?>":        misplaced,
		"<?xml encoding='GBK'?><a/>":       misplaced,
		declared("GBK", "<a>温</a>"):        "not GBK",
		declared("GB18030", "<a>\xff</a>"): "not GB18030",
		declared("US-ASCII", "<a>温</a>"):   "not US-ASCII",
		declared("UTF-16", "<a></a>\r\n"):  "not UTF-16",
		declared("Klingon", "<a/>"):        "Klingon is unknown",
		strings.Repeat("<a>", 20_000):      "limit of 10000",

		"\ufeff" + declared("gb2312", "<a>降水</a>"):             "declares gb2312, but starts with the byte order mark",
		inUTF16(unicode.LittleEndian, declared("GBK", "<a/>")): "declares GBK, but is written in UTF-16LE",
		strings.Repeat(declared("GBK", ""), 100_000) + "<a/>":  misplaced,
	} {
		if err := Check([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want %q", text, err, want)
		}
	}
}

// Documents with random damage get the verdict of libxml2.
func TestAgreesWithXmllint(t *testing.T) {
	xmllint := lab.Need(t, "xmllint", "libxml2-utils")
	const whole = "<?xml version='1.0'?>\n<!-- c --><?p d?><站 a=\"1\" b = '&#x41;&lt;'><r>12 &amp; 7</r><![CDATA[<]]><e/></站 >\n"
	pieces := strings.Split(`< > / ? ! - -- & ; # x = ' " ] ]]> a 1 . ℃ × <r> </r> <!-- <? &#0; &#9; xml`, " ")
	pieces = append(pieces, "", "", " ", "\n", "\x01", "\xff", "\uffff")
	random := rand.New(rand.NewPCG(1, 2))
	dir := t.TempDir()
	var texts, paths []string
	for i := range 3000 {
		text := whole
		for range 1 + i%2 {
			const version = len("<?xml version='1.0'") // libxml2 takes numbers that the standard does not
			at := version + random.IntN(len(text)-version-2)
			text = text[:at] + pieces[random.IntN(len(pieces))] + text[at+random.IntN(3):]
		}
		texts = append(texts, text)
		paths = append(paths, lab.Write(t, fmt.Sprintf("%s/%d.xml", dir, i), text, 0o644))
	}
	out, _ := exec.Command(xmllint, append([]string{"--noout", "--nonet"}, paths...)...).CombinedOutput()
	refused := map[string]bool{}
	for line := range strings.Lines(string(out)) {
		path, _, _ := strings.Cut(line, ":")
		refused[path] = refused[path] || strings.Contains(line, "parser error")
	}
	for i, text := range texts {
		if err := Check([]byte(text)); (err != nil) != refused[paths[i]] {
			t.Errorf("%q: got %v, and xmllint the opposite", text, err)
		}
	}
}

func FuzzXML(f *testing.F) {
	for _, text := range wellFormed {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if Check(data) == nil && Check(append(data, "<a>"...)) == nil {
			t.Error("it passed with an open element after it")
		}
	})
}
