package tomlfile

import (
	"bytes"

	"github.com/pelletier/go-toml/v2/unstable"
)

// The decoder's time and memory grow with the square of the depth.
const maxDepth = 32

// position mirrors the file's tables and lists with line numbers. BurntSushi/toml keeps
// none, so they come from the syntax tree of pelletier/go-toml.
type position struct {
	line  int
	depth int
	keys  map[string]*position
	items []*position
}

func (p *position) key(name string) *position {
	if child := p.keys[name]; child != nil {
		return child
	}
	return &position{line: p.line}
}

func (p *position) item(i int) *position {
	if i < len(p.items) {
		return p.items[i]
	}
	return &position{line: p.line}
}

type locator struct {
	text         []byte
	offset, line int
	top          *position
	tooDeep      int // the first line that is nested too deeply, or 0
	last         run
}

// locate finds the lines of a file's values, or a syntax error.
func locate(text []byte) (*locator, error) {
	var parser unstable.Parser
	parser.Reset(text)
	l := &locator{text: text, line: 1, top: &position{line: 1}}
	for current := l.top; parser.NextExpression(); {
		switch node := parser.Expression(); node.Kind {
		case unstable.KeyValue:
			l.value(l.descend(current, node), node.Value())
		case unstable.Table:
			current = l.descend(l.top, node)
			l.header(node)
		case unstable.ArrayTable:
			list := l.descend(l.top, node)
			current = l.child(list)
			list.items = append(list.items, current)
			l.header(node)
		}
	}
	return l, parser.Error()
}

// header follows the run that may turn out to be the last.
func (l *locator) header(node *unstable.Node) {
	keys := node.Key()
	keys.Next()
	first := keys.Node()
	if string(first.Data) != l.last.name {
		l.last = run{name: string(first.Data)}
	}
	if node.Kind == unstable.ArrayTable && keys.IsLast() {
		l.last.starts = append(l.last.starts, bytes.LastIndexByte(l.text[:first.Raw.Offset], '\n')+1)
	}
}

// advance moves to a node. Nodes come in file order, so the text is scanned once.
func (l *locator) advance(node *unstable.Node) {
	if offset := int(node.Raw.Offset); offset > l.offset {
		l.line += bytes.Count(l.text[l.offset:offset], []byte("\n"))
		l.offset = offset
	}
}

func (l *locator) child(of *position) *position {
	if of.depth == maxDepth && l.tooDeep == 0 {
		l.tooDeep = l.line
	}
	return &position{line: l.line, depth: of.depth + 1}
}

func (l *locator) descend(at *position, node *unstable.Node) *position {
	for keys := node.Key(); keys.Next() && l.tooDeep == 0; {
		l.advance(keys.Node())
		if len(at.items) > 0 {
			at = at.items[len(at.items)-1]
		}
		name := string(keys.Node().Data)
		if at.keys == nil {
			at.keys = map[string]*position{}
		}
		if at.keys[name] == nil {
			at.keys[name] = l.child(at)
		}
		at = at.keys[name]
	}
	return at
}

func (l *locator) value(at *position, node *unstable.Node) {
	for children := node.Children(); children.Next() && l.tooDeep == 0; {
		if child := children.Node(); node.Kind == unstable.InlineTable {
			l.value(l.descend(at, child), child.Value())
		} else {
			l.advance(child)
			at.items = append(at.items, l.child(at))
			l.value(at.items[len(at.items)-1], child)
		}
	}
}
