package tomlfile

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/pelletier/go-toml/v2/unstable"

	"protect/protect/text"
)

const maxDepth = 32

type shape uint8

const (
	scalar        shape = iota
	impliedTable        // named only as a part of a longer key, so it may still get its own [header]
	table               // [a], or a = {…}
	list                // a = […]
	listOfHeaders       // [[a]]
)

// node is a value of the file, with its line.
type node struct {
	key      string
	scalar   any     // a string, bool, int64, float64 or time.Time
	children []*node // in file order
	byKey    map[string]*node
	line     int32
	depth    uint8
	shape    shape
}

func (n *node) isTable() bool { return n.shape == table || n.shape == impliedTable }
func (n *node) isList() bool  { return n.shape == list || n.shape == listOfHeaders }

// child finds a key of a table. Only a long table is worth an index.
func (n *node) child(key string) *node {
	const long = 32
	if len(n.children) < long {
		for _, child := range n.children {
			if child.key == key {
				return child
			}
		}
		return nil
	}
	if n.byKey == nil {
		n.byKey = map[string]*node{}
	}
	for _, added := range n.children[len(n.byKey):] {
		n.byKey[added.key] = added
	}
	return n.byKey[key]
}

// plain returns the value in the types of encoding/json, and times.
func (n *node) plain() any {
	switch {
	case n.isTable():
		object := make(map[string]any, len(n.children))
		for _, child := range n.children {
			object[child.key] = child.plain()
		}
		return object
	case n.isList():
		items := make([]any, len(n.children))
		for i, child := range n.children {
			items[i] = child.plain()
		}
		return items
	}
	return n.scalar
}

func (n *node) size() int {
	const overhead = 32
	written, _ := n.scalar.(string)
	size := overhead + len(n.key) + len(written)
	for _, child := range n.children {
		size += child.size()
	}
	return size
}

// builder makes the tree from the expressions that pelletier/go-toml parses. BurntSushi/toml keeps
// no lines and takes 25 times as long, so it decodes only what that parser leaves as text.
type builder struct {
	text    []byte
	offset  int // of the key or value that is being read
	line    int32
	path    []string // the keys that lead to it
	decoded map[string]any
}

// misplaced is an error in text that has the right syntax. It quotes no value.
type misplaced struct {
	offset int
	text   string
}

func (m misplaced) Error() string { return m.text }

func (b *builder) fail(format string, args ...any) error {
	return misplaced{b.offset, fmt.Sprintf(format, args...)}
}

func (b *builder) definedTwice() error {
	return b.fail("key '%s' has already been defined", text.Shorten(strings.Join(b.path, "."), 200))
}

func buildTree(text []byte) (*node, error) {
	var parser unstable.Parser
	parser.Reset(text)
	b := &builder{text: text, line: 1, decoded: map[string]any{}}
	top := &node{shape: table, line: 1}
	current := top
	for parser.NextExpression() {
		var err error
		if expression := parser.Expression(); expression.Kind == unstable.KeyValue {
			err = b.keyValue(current, expression)
		} else {
			current, err = b.header(top, expression)
		}
		if err != nil {
			return nil, err
		}
	}
	return top, parser.Error()
}

// advance moves to a key or value. They come in file order, so the text is scanned once.
func (b *builder) advance(to *unstable.Node) {
	if offset := int(to.Raw.Offset); offset > b.offset {
		b.line += int32(bytes.Count(b.text[b.offset:offset], []byte("\n")))
		b.offset = offset
	}
}

func (b *builder) add(parent *node, key string, shape shape) (*node, error) {
	if parent.depth == maxDepth {
		return nil, b.fail("keys or lists are nested deeper than the limit of %d", maxDepth)
	}
	child := &node{key: key, shape: shape, line: b.line, depth: parent.depth + 1}
	parent.children = append(parent.children, child)
	return child, nil
}

// descend follows a dotted key from a table. What is not there yet is added as an implied table.
func (b *builder) descend(at *node, expression *unstable.Node) (found *node, isNew bool, err error) {
	for keys := expression.Key(); keys.Next(); {
		b.advance(keys.Node())
		if at.shape == listOfHeaders {
			at = at.children[len(at.children)-1]
		}
		if !at.isTable() {
			return nil, false, b.definedTwice()
		}
		key := string(keys.Node().Data)
		b.path = append(b.path, key)
		child := at.child(key)
		isNew = child == nil
		if isNew {
			child, err = b.add(at, key, impliedTable)
		}
		if err != nil {
			return nil, false, err
		}
		at = child
	}
	return at, isNew, nil
}

// header returns the table that a [header] or a [[header]] begins.
func (b *builder) header(top *node, expression *unstable.Node) (*node, error) {
	b.path = b.path[:0]
	at, isNew, err := b.descend(top, expression)
	switch {
	case err != nil:
		return nil, err
	case expression.Kind == unstable.Table && at.shape == impliedTable:
		at.shape = table
		return at, nil
	case expression.Kind == unstable.ArrayTable && (isNew || at.shape == listOfHeaders):
		at.shape = listOfHeaders
		return b.add(at, at.key, table)
	}
	return nil, b.definedTwice()
}

func (b *builder) keyValue(in *node, expression *unstable.Node) error {
	above := len(b.path)
	at, isNew, err := b.descend(in, expression)
	if err != nil {
		return err
	}
	if !isNew {
		return b.definedTwice()
	}
	err = b.value(at, expression.Value())
	b.path = b.path[:above]
	return err
}

func (b *builder) value(at *node, written *unstable.Node) (err error) {
	at.shape = scalar
	switch written.Kind {
	case unstable.String:
		at.scalar = string(written.Data)
	case unstable.InlineTable:
		at.shape = table
		for entries := written.Children(); err == nil && entries.Next(); {
			err = b.keyValue(at, entries.Node())
		}
	case unstable.Array:
		at.shape = list
		for items := written.Children(); err == nil && items.Next(); {
			err = b.item(at, items.Node())
		}
	default:
		at.scalar, err = b.literal(string(written.Data))
	}
	return err
}

func (b *builder) item(of *node, written *unstable.Node) error {
	b.advance(written)
	item, err := b.add(of, of.key, scalar)
	if err != nil {
		return err
	}
	return b.value(item, written)
}

// literal decodes a number, a truth value or a time.
func (b *builder) literal(written string) (any, error) {
	const worthKeeping = 100 // true, false and a few numbers are most of them
	if value := b.decoded[written]; value != nil {
		return value, nil
	}
	var document map[string]any
	if _, err := toml.Decode("value = "+written, &document); err != nil {
		return nil, b.fail(notTOML)
	}
	if len(b.decoded) < worthKeeping {
		b.decoded[written] = document["value"]
	}
	return document["value"], nil
}
