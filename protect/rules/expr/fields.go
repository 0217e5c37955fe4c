package expr

import (
	"slices"
	"strings"

	"github.com/itchyny/gojq"
)

// Field is a path of keys from the top of the input, such as message_stats, ack.
type Field []string

func (f Field) String() string { return "." + strings.Join(f, ".") }

// In returns the field's value in a JSON object, and whether it is there.
func (f Field) In(object map[string]any) (value any, found bool) {
	for _, key := range f {
		value, found = object[key]
		object, _ = value.(map[string]any)
	}
	return value, found
}

// below returns the field under a key, and nil for a key of a computed value.
func (f Field) below(keys ...string) Field {
	if f == nil {
		return nil
	}
	return append(slices.Clip(f), keys...)
}

// Reads says what an expression needs of its input.
type Reads struct {
	Fields     []Field
	ReadsAll   bool // it may read more than Fields
	ReadsClock bool
	Defaulted  []Field // those of Fields that get another value with // where they are null
	Tested     []Field // those of which it asks whether they are there
}

// reader follows the input through an expression. Its methods take the field that a part
// of the expression is given and return the field that it yields; nil is a computed value.
// A construct that it does not understand counts as reading all that it was given.
type reader struct {
	Reads
	variables  []variable // those in scope, innermost last
	defaulting bool       // it is on the left of a //
}

type variable struct {
	name  string
	field Field
}

func readsOf(query *gojq.Query) Reads {
	var r reader
	r.consume(Field{}, query)
	return r.Reads
}

func with(fields []Field, f Field) []Field {
	if len(f) == 0 || slices.ContainsFunc(fields, func(known Field) bool { return slices.Equal(known, f) }) {
		return fields
	}
	return append(fields, f)
}

func (r *reader) use(f Field) {
	r.ReadsAll = r.ReadsAll || f != nil && len(f) == 0
	r.Fields = with(r.Fields, f)
	if r.defaulting {
		r.Defaulted = with(r.Defaulted, f)
	}
}

// test is use for a field whose presence is asked about.
func (r *reader) test(f Field) {
	r.use(f)
	r.Tested = with(r.Tested, f)
}

// consume records the queries' results as read.
func (r *reader) consume(in Field, queries ...*gojq.Query) {
	for _, q := range queries {
		if q != nil {
			r.use(r.query(q, in))
		}
	}
}

func (r *reader) query(q *gojq.Query, in Field) Field {
	if len(q.FuncDefs) > 0 { // a definition may shadow any name
		r.use(in)
		for _, v := range r.variables {
			r.use(v.field)
		}
	}
	switch {
	case q.Term != nil:
		return r.term(q.Term, in)
	case len(q.Patterns) > 0:
		defer r.bind(q.Patterns, r.query(q.Left, in))()
		return r.query(q.Right, in)
	case q.Op == gojq.OpPipe:
		return r.query(q.Right, r.query(q.Left, in))
	case q.Op == gojq.OpAlt:
		return r.alternative(q, in)
	case q.Op == gojq.OpAnd, q.Op == gojq.OpOr, isComparedWithNull(q):
		r.test(r.query(q.Left, in))
		r.test(r.query(q.Right, in))
	case q.Op >= gojq.OpAssign: // these yield their whole input, changed
		r.use(in)
		r.consume(nil, q.Left, q.Right)
	default:
		r.consume(in, q.Left, q.Right)
	}
	return nil
}

func (r *reader) alternative(q *gojq.Query, in Field) Field {
	if isNothing(q.Right) { // (.a // {}).b is .a.b
		return r.query(q.Left, in)
	}
	outer := r.defaulting
	r.defaulting = true
	r.consume(in, q.Left)
	r.defaulting = outer
	r.consume(in, q.Right)
	return nil
}

// bind gives the variables of `as` their fields, and returns the function that ends their scope.
func (r *reader) bind(patterns []*gojq.Pattern, value Field) (end func()) {
	outer := len(r.variables)
	if len(patterns) > 1 { // which one applies depends on the whole value
		r.use(value)
		value = nil
	}
	for _, p := range patterns {
		r.destructure(p, value)
	}
	return func() { r.variables = r.variables[:outer] }
}

func (r *reader) destructure(p *gojq.Pattern, value Field) {
	if p.Name != "" {
		r.variables = append(r.variables, variable{p.Name, value})
	}
	for _, item := range p.Array {
		r.use(value)
		r.destructure(item, nil)
	}
	for _, entry := range p.Object {
		var part Field
		if entry.Key != "" {
			part = value.below(strings.TrimPrefix(entry.Key, "$"))
		} else {
			part = r.index(&gojq.Index{Str: entry.KeyString, Start: entry.KeyQuery}, value, value)
		}
		if strings.HasPrefix(entry.Key, "$") {
			r.variables = append(r.variables, variable{entry.Key, part})
		}
		if entry.Val != nil {
			r.destructure(entry.Val, part)
		}
	}
}

func (r *reader) variable(name string) Field {
	for _, v := range slices.Backward(r.variables) {
		if v.name == name {
			return v.field
		}
	}
	return nil
}

func (r *reader) term(t *gojq.Term, in Field) Field {
	out := r.head(t, in)
	for _, suffix := range t.SuffixList {
		switch {
		case suffix.Index != nil:
			out = r.index(suffix.Index, out, in)
		case suffix.Iter:
			r.use(out)
			out = nil
		}
	}
	return out
}

func (r *reader) head(t *gojq.Term, in Field) Field {
	switch t.Type {
	case gojq.TermTypeIdentity:
		return in
	case gojq.TermTypeIndex:
		return r.index(t.Index, in, in)
	case gojq.TermTypeQuery:
		return r.query(t.Query, in)
	case gojq.TermTypeFunc:
		return r.call(t.Func, in)
	case gojq.TermTypeLabel:
		return r.query(t.Label.Body, in)
	case gojq.TermTypeTry:
		if t.Try.Catch == nil || isNothing(t.Try.Catch) {
			return r.query(t.Try.Body, in)
		}
		r.consume(in, t.Try.Body)
		r.consume(nil, t.Try.Catch)
	case gojq.TermTypeNull, gojq.TermTypeTrue, gojq.TermTypeFalse, gojq.TermTypeNumber, gojq.TermTypeBreak:
	case gojq.TermTypeString:
		r.consume(in, t.Str.Queries...)
	case gojq.TermTypeArray:
		r.consume(in, t.Array.Query)
	case gojq.TermTypeObject:
		r.object(t.Object, in)
	case gojq.TermTypeUnary:
		r.use(r.term(t.Unary.Term, in))
	case gojq.TermTypeIf:
		r.branches(t.If, in)
	case gojq.TermTypeReduce:
		r.loop(&gojq.Foreach{Query: t.Reduce.Query, Patterns: t.Reduce.Patterns, Start: t.Reduce.Start, Update: t.Reduce.Update}, in)
	case gojq.TermTypeForeach:
		r.loop(t.Foreach, in)
	case gojq.TermTypeFormat:
		if t.Str == nil {
			r.use(in)
		} else {
			r.consume(in, t.Str.Queries...)
		}
	default:
		r.use(in)
	}
	return nil
}

func (r *reader) branches(choice *gojq.If, in Field) {
	r.test(r.query(choice.Cond, in))
	r.consume(in, choice.Then)
	for _, branch := range choice.Elif {
		r.test(r.query(branch.Cond, in))
		r.consume(in, branch.Then)
	}
	r.consume(in, choice.Else)
	if choice.Else == nil {
		r.use(in)
	}
}

func (r *reader) loop(loop *gojq.Foreach, in Field) {
	items := r.query(loop.Query, in)
	r.consume(in, loop.Start)
	defer r.bind(loop.Patterns, items)()
	r.consume(nil, loop.Update, loop.Extract)
}

func (r *reader) object(object *gojq.Object, in Field) {
	for _, entry := range object.KeyVals {
		r.consume(in, entry.KeyQuery, entry.Val)
		switch {
		case strings.HasPrefix(entry.Key, "$"):
			r.use(r.variable(entry.Key))
		case entry.Val == nil: // {messages}
			r.use(r.index(&gojq.Index{Name: entry.Key, Str: entry.KeyString}, in, in))
		case entry.KeyString != nil:
			r.consume(in, entry.KeyString.Queries...)
		}
	}
}

func (r *reader) index(i *gojq.Index, of, in Field) Field {
	if key := constantKey(i); key != "" {
		return of.below(key)
	}
	r.use(of)
	if i.Str != nil {
		r.consume(in, i.Str.Queries...)
	}
	r.consume(in, i.Start, i.End)
	return nil
}
