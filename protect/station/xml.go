package station

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxDepth = 10_000

var entityDeclaration = pattern(`<!ENTITY\s+([^\s%]+)`)

// checkXML returns why data is not one whole, well-formed document. Entities are never
// expanded and nothing is fetched.
func checkXML(data []byte) error {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return err
	}
	decoder := xml.NewDecoder(bytes.NewReader(text))
	marked, declared := !bytes.Equal(text, data), false
	decoder.Entity = map[string]string{}
	decoder.CharsetReader = func(label string, r io.Reader) (io.Reader, error) {
		if declared { // each would decode the rest of the file again
			return nil, errors.New("the encoding is declared more than once")
		}
		if declared = true; marked { // a byte order mark overrules the declaration
			return r, nil
		}
		rest, _ := io.ReadAll(r) // it reads from memory
		rest, err := decodeCharset(label, rest)
		return bytes.NewReader(rest), err
	}
	var open []xml.Name
	for roots := 0; ; {
		token, err := decoder.RawToken()
		switch {
		case errors.Is(err, io.EOF) && len(open) > 0:
			return fmt.Errorf("it ends inside <%s>", open[len(open)-1].Local)
		case errors.Is(err, io.EOF) && roots != 1:
			return fmt.Errorf("it has %d root elements", roots)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return errors.New(strings.NewReplacer("XML syntax error on ", "", "xml: ", "").Replace(err.Error()))
		}
		if _, starts := token.(xml.StartElement); starts && len(open) == 0 {
			roots++
		}
		if open, err = nest(decoder, open, token); err != nil {
			line, _ := decoder.InputPos()
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
}

// nest checks a token against the elements that are open, and returns those open after it.
func nest(decoder *xml.Decoder, open []xml.Name, token xml.Token) ([]xml.Name, error) {
	switch token := token.(type) {
	case xml.StartElement:
		if len(open) == maxDepth {
			return nil, fmt.Errorf("elements are nested deeper than the limit of %d", maxDepth)
		}
		seen := map[xml.Name]bool{}
		for _, attribute := range token.Attr {
			if seen[attribute.Name] {
				return nil, fmt.Errorf("the attribute %s is given twice", attribute.Name.Local)
			}
			seen[attribute.Name] = true
		}
		return append(open, token.Name), nil
	case xml.EndElement:
		if len(open) == 0 || open[len(open)-1] != token.Name {
			return nil, fmt.Errorf("</%s> does not close the element that is open", token.Name.Local)
		}
		return open[:len(open)-1], nil
	case xml.CharData:
		if len(open) == 0 && len(bytes.Trim(token, " \t\r\n")) > 0 {
			return nil, errors.New("there is text outside the root element")
		}
	case xml.Directive:
		for _, found := range entityDeclaration().FindAllSubmatch(token, -1) {
			decoder.Entity[string(found[1])] = ""
		}
	}
	return open, nil
}

func decodeCharset(label string, data []byte) ([]byte, error) {
	encoding, err := htmlindex.Get(label)
	if err != nil {
		return nil, errors.New("unknown encoding")
	}
	if strings.HasPrefix(strings.ToLower(label), "utf-16") {
		return nil, errors.New("the file is not in that encoding, or it would have a byte order mark")
	}
	text, _, err := transform.Append(encoding.NewDecoder(), make([]byte, 0, len(data)*3/2), data)
	if bytes.Contains(text, []byte("\uFFFD")) { // what decoders give for bad bytes
		err = errors.New("the file has bytes that are not in that encoding")
	}
	return text, err
}
