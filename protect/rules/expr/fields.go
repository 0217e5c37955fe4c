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

// reader follows the input through an expression. Its methods take the field that a part
// of the expression is given and return the field that it yields; nil is a computed value.
// A construct that it does not understand counts as reading all that it was given.
type reader struct {
	fields []Field
	all    bool
}

func fieldsOf(query *gojq.Query) (fields []Field, all bool) {
	var r reader
	r.consume(Field{}, query)
	return r.fields, r.all
}

func (r *reader) use(f Field) {
	switch {
	case f == nil:
	case len(f) == 0:
		r.all = true
	case !slices.ContainsFunc(r.fields, func(known Field) bool { return slices.Equal(known, f) }):
		r.fields = append(r.fields, f)
	}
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
	if len(q.FuncDefs) > 0 || len(q.Patterns) > 1 || len(q.Patterns) == 1 && q.Patterns[0].Name == "" {
		r.use(in) // a definition may shadow any name, and a pattern may hold queries
	}
	switch {
	case q.Term != nil:
		return r.term(q.Term, in)
	case q.Op == gojq.OpPipe && len(q.Patterns) == 0:
		return r.query(q.Right, r.query(q.Left, in))
	case q.Op >= gojq.OpAssign: // these yield their whole input, changed
		r.use(in)
	default:
		r.consume(in, q.Left, q.Right)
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
	case gojq.TermTypeNull, gojq.TermTypeTrue, gojq.TermTypeFalse, gojq.TermTypeNumber:
	case gojq.TermTypeString:
		r.consume(in, t.Str.Queries...)
	case gojq.TermTypeArray:
		r.consume(in, t.Array.Query)
	case gojq.TermTypeUnary:
		r.use(r.term(t.Unary.Term, in))
	case gojq.TermTypeTry:
		r.consume(in, t.Try.Body)
	case gojq.TermTypeIf:
		r.consume(in, t.If.Cond, t.If.Then, t.If.Else)
		for _, branch := range t.If.Elif {
			r.consume(in, branch.Cond, branch.Then)
		}
		if t.If.Else == nil {
			r.use(in)
		}
	default:
		r.use(in)
	}
	return nil
}

func (r *reader) call(f *gojq.Func, in Field) Field {
	switch {
	case f.Name == "select" && len(f.Args) == 1:
		r.consume(in, f.Args...)
		return in
	case f.Name != "now" && !strings.HasPrefix(f.Name, "$"):
		r.use(in)
	}
	return nil
}

func (r *reader) index(i *gojq.Index, of, in Field) Field {
	key := i.Name
	quoted := i.Str
	if !i.IsSlice && i.Start != nil && i.Start.Term != nil && len(i.Start.Term.SuffixList) == 0 && i.Start.Term.Type == gojq.TermTypeString {
		quoted = i.Start.Term.Str
	}
	if quoted != nil {
		key = quoted.Str
		r.consume(in, quoted.Queries...)
	}
	if key != "" && of != nil {
		return append(slices.Clip(of), key)
	}
	r.use(of)
	r.consume(in, i.Start, i.End)
	return nil
}
