// Package wellformed checks that bytes are one whole, well-formed document of XML 1.0, fifth
// edition. Entities are never expanded and nothing is fetched.
//
// encoding/xml cannot do this job: it accepts much that every decoder downstream refuses, and
// refuses names that the standard allows. So the functions here follow the standard's grammar,
// and a test compares them with libxml2.
package wellformed

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const maxDepth = 10_000

// scanner holds what is left of a document.
type scanner struct {
	rest       string
	open       []string // the elements that have not ended
	entities   []string // those that the document type declares, sorted
	anyEntity  bool     // some may be declared where this package does not look
	attributes []string // of the tag being read
}

// Check returns why data is not well formed.
func Check(data []byte) error {
	text, err := decode(data)
	if err != nil {
		return err
	}
	s := scanner{rest: text}
	if err := s.document(); err != nil {
		line := 1 + strings.Count(text[:len(text)-len(s.rest)], "\n")
		return fmt.Errorf("line %d: %w", line, err)
	}
	return nil
}

func (s *scanner) document() error {
	for at, r := range s.rest {
		if !isChar(r) {
			s.rest = s.rest[at:]
			return fmt.Errorf("the character %U is not allowed", r)
		}
	}
	declared := readDeclaration(s.rest)
	s.rest = s.rest[declared.length:]
	if err := s.miscellany(); err != nil {
		return err
	}
	if strings.HasPrefix(s.rest, "<!DOCTYPE") {
		if err := s.documentType(declared.standalone); err != nil {
			return err
		}
	}
	if !s.skip("<") {
		return s.expected("the root element")
	}
	err := s.startTag()
	for err == nil && len(s.open) > 0 {
		err = s.content()
	}
	if err == nil {
		err = s.miscellany()
	}
	if err == nil && s.rest != "" {
		return errors.New("there is more after the end of the root element")
	}
	return err
}

// miscellany reads what may stand outside the root element: spaces, comments and instructions.
func (s *scanner) miscellany() (err error) {
	for err == nil {
		s.skipSpace()
		switch {
		case s.skip("<!--"):
			err = s.comment()
		case s.skip("<?"):
			err = s.instruction()
		default:
			return nil
		}
	}
	return err
}

// content reads the text up to the next piece of markup, and that piece.
func (s *scanner) content() error {
	text, rest, found := strings.Cut(s.rest, "<")
	if !found {
		s.rest = ""
		return s.expected("an end tag")
	}
	if strings.Contains(text, "]]>") {
		return errors.New("]]> is not allowed in text")
	}
	if err := references(text, s.isDeclared); err != nil {
		return err
	}
	s.rest = rest
	switch {
	case s.skip("/"):
		return s.endTag()
	case s.skip("!--"):
		return s.comment()
	case s.skip("![CDATA["):
		return s.skipPast("]]>")
	case s.skip("?"):
		return s.instruction()
	}
	return s.startTag()
}

func (s *scanner) startTag() error {
	element := s.name()
	if element == "" {
		return s.expected("a name after <")
	}
	s.attributes = s.attributes[:0]
	for {
		spaced := s.skipSpace()
		switch {
		case s.skip("/>"):
			return s.distinctAttributes()
		case len(s.open) == maxDepth:
			return fmt.Errorf("elements are nested deeper than the limit of %d", maxDepth)
		case s.skip(">"):
			s.open = append(s.open, element)
			return s.distinctAttributes()
		case !spaced:
			return s.expected("a space or >")
		}
		if err := s.attribute(); err != nil {
			return err
		}
	}
}

func (s *scanner) attribute() error {
	name := s.name()
	if name == "" {
		return s.expected("an attribute or >")
	}
	s.attributes = append(s.attributes, name)
	s.skipSpace()
	if !s.skip("=") {
		return s.expected("= after " + name)
	}
	s.skipSpace()
	quote := s.rest[:min(1, len(s.rest))]
	if quote != `"` && quote != "'" {
		return s.expected("a value in quotes")
	}
	value, rest, closed := strings.Cut(s.rest[1:], quote)
	if !closed || strings.Contains(value, "<") {
		return fmt.Errorf("the value of %s has a < or does not end", name)
	}
	s.rest = rest
	return references(value, s.isDeclared)
}

func (s *scanner) distinctAttributes() error {
	slices.Sort(s.attributes)
	for i := 1; i < len(s.attributes); i++ {
		if s.attributes[i] == s.attributes[i-1] {
			return fmt.Errorf("the attribute %s is given twice", s.attributes[i])
		}
	}
	return nil
}

func (s *scanner) endTag() error {
	name := s.name()
	s.skipSpace()
	if !s.skip(">") {
		return s.expected(">")
	}
	last := len(s.open) - 1
	if name != s.open[last] {
		return fmt.Errorf("</%s> does not close <%s>", name, s.open[last])
	}
	s.open = s.open[:last]
	return nil
}

func (s *scanner) comment() error {
	if err := s.skipPast("--"); err != nil {
		return err
	}
	if !s.skip(">") {
		return s.expected("> after -- in a comment")
	}
	return nil
}

func (s *scanner) instruction() error {
	target := s.name()
	switch {
	case target == "":
		return s.expected("a name after <?")
	case strings.EqualFold(target, "xml"):
		return errDeclaration
	case s.skip("?>"):
		return nil
	case !s.skipSpace():
		return s.expected("a space or ?>")
	}
	return s.skipPast("?>")
}

// references checks each &…; of a text.
func references(text string, isDeclared func(entity string) bool) error {
	for {
		_, after, found := strings.Cut(text, "&")
		if !found {
			return nil
		}
		name, rest, closed := strings.Cut(after, ";")
		number, numeric := strings.CutPrefix(name, "#")
		switch {
		case !closed || !numeric && !isName(name):
			return errors.New("an & must be written as &amp;")
		case numeric && !isCharNumber(number):
			return fmt.Errorf("&%s; is no character that XML allows", name)
		case !numeric && !isDeclared(name):
			return fmt.Errorf("the entity &%s; is not declared", name)
		}
		text = rest
	}
}

func isCharNumber(number string) bool {
	base := 10
	digits, isHex := strings.CutPrefix(number, "x")
	if isHex {
		base = 16
	}
	code, err := strconv.ParseUint(digits, base, 31)
	return err == nil && isChar(rune(code))
}

func (s *scanner) isDeclared(entity string) bool {
	_, declared := slices.BinarySearch(s.entities, entity)
	return declared || s.anyEntity || slices.Contains([]string{"lt", "gt", "amp", "apos", "quot"}, entity)
}
