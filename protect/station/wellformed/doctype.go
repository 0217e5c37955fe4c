package wellformed

import (
	"slices"
	"strings"
)

// The grammar of a document type. It is a little wider than the standard's: a name may hold
// anything beyond ASCII, and the brackets of an element's content are not counted.
const (
	gap        = space + `+`
	maybeGap   = space + `*`
	nameToken  = `[\w:.\x{80}-\x{EFFFF}-]+`
	nameForm   = `[A-Za-z_:\x{80}-\x{EFFFF}][\w:.\x{80}-\x{EFFFF}-]*`
	literal    = `(?:"[^"]*"|'[^']*')`
	publicID   = `PUBLIC` + gap + `(?:"[ \r\n\w'()+,./:=?;!*#@$%-]*"|'[ \r\n\w()+,./:=?;!*#@$%-]*')`
	externalID = `(?:SYSTEM|` + publicID + `)` + gap + literal

	choice        = `\(` + maybeGap + nameToken + `(?:` + maybeGap + `\|` + maybeGap + nameToken + `)*` + maybeGap + `\)`
	attributeType = `(?:CDATA|ID|IDREFS?|ENTITY|ENTITIES|NMTOKENS?|(?:NOTATION` + gap + `)?` + choice + `)`
	defaultValue  = `(?:#REQUIRED|#IMPLIED|(?:#FIXED` + gap + `)?(?:"[^<"]*"|'[^<']*'))`

	particle = `(?:\(` + maybeGap + `)*(?:#PCDATA|` + nameForm + `[?*+]?)(?:` + maybeGap + `\)[?*+]?)*`
	children = `\(` + maybeGap + particle + `(?:` + maybeGap + `[|,]` + maybeGap + particle + `)*` + maybeGap + `\)[?*+]?`
)

var (
	doctypeStart = form(`<!DOCTYPE` + gap + nameForm + `(` + gap + externalID + `)?` + maybeGap)
	parameterUse = form(`%` + nameForm + `;`)
	entityForm   = form(`<!ENTITY` + gap + `(%` + gap + `)?(` + nameForm + `)` + gap +
		`(?:("[^%"]*"|'[^%']*')|` + externalID + `(?:` + gap + `NDATA` + gap + nameForm + `)?)` + maybeGap + `>`)
	otherDeclaration = form(`<!(?:` +
		`ELEMENT` + gap + nameForm + gap + `(?:EMPTY|ANY|` + children + `)|` +
		`ATTLIST` + gap + nameForm + `(?:` + gap + nameForm + gap + attributeType + gap + defaultValue + `)*|` +
		`NOTATION` + gap + nameForm + gap + `(?:` + externalID + `|` + publicID + `)` +
		`)` + maybeGap + `>`)
)

// documentType reads a <!DOCTYPE …>, and what may follow it before the root element.
func (s *scanner) documentType(standalone bool) error {
	start := doctypeStart().FindStringSubmatch(s.rest)
	if start == nil {
		return s.expected("<!DOCTYPE and a name")
	}
	s.skip(start[0])
	s.anyEntity = start[1] != ""
	if s.skip("[") {
		if err := s.declarations(); err != nil {
			return err
		}
		s.skipSpace()
	}
	if !s.skip(">") {
		return s.expected("the > that ends <!DOCTYPE")
	}
	s.anyEntity = s.anyEntity && !standalone
	slices.Sort(s.entities)
	return s.miscellany()
}

func (s *scanner) declarations() error {
	for {
		if err := s.miscellany(); err != nil {
			return err
		}
		if s.skip("]") {
			return nil
		}
		if err := s.declaration(); err != nil {
			return err
		}
	}
}

func (s *scanner) declaration() error {
	if entity := entityForm().FindStringSubmatch(s.rest); entity != nil {
		s.skip(entity[0])
		if entity[1] == "" {
			s.entities = append(s.entities, entity[2])
		}
		return references(entity[3], isName) // it may use an entity that is declared later
	}
	found := otherDeclaration().FindString(s.rest)
	if strings.HasPrefix(s.rest, "%") {
		found = parameterUse().FindString(s.rest)
		s.anyEntity = true
	}
	if found == "" {
		return s.expected("a declaration or ]")
	}
	s.skip(found)
	return nil
}
