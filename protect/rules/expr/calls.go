package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/itchyny/gojq"
)

// call is the reader's knowledge of jq's built-in functions.
func (r *reader) call(f *gojq.Func, in Field) Field {
	if strings.HasPrefix(f.Name, "$") {
		return r.variable(f.Name)
	}
	switch fmt.Sprintf("%s/%d", f.Name, len(f.Args)) {
	case "now/0":
		r.ReadsClock = true
		return nil
	case "select/1":
		r.test(r.query(f.Args[0], in))
		return in
	case "first/1", "last/1":
		return r.query(f.Args[0], in)
	case "any/2", "all/2":
		r.consume(r.query(f.Args[0], in), f.Args[1])
		return nil
	case "empty/0", "infinite/0", "nan/0", "add/1", "error/1", "isempty/1", "limit/2", "IN/2",
		"range/1", "range/2", "range/3", "pow/2", "fmin/2", "fmax/2": // they read only their arguments
		r.consume(in, f.Args...)
		return nil
	case "not/0", "type/0", "values/0", "nulls/0", "numbers/0":
		r.test(in)
		return nil
	case "getpath/1":
		if keys := constantPath(f.Args[0]); keys != nil {
			return in.below(keys...)
		}
	case "has/1":
		// Further down, it also matters whether the object itself is there.
		if key := constantText(f.Args[0]); key != "" && len(in) == 0 {
			r.test(in.below(key))
			return nil
		}
	}
	r.use(in)
	r.consume(nil, f.Args...) // for the variables in them
	return nil
}

// bare returns the term that is all of a query, or an empty one.
func bare(q *gojq.Query) *gojq.Term {
	if q == nil || q.Term == nil || len(q.FuncDefs)+len(q.Term.SuffixList) > 0 {
		return &gojq.Term{}
	}
	return q.Term
}

// isNothing reports whether a query is null, {} or empty, which have no fields to give.
func isNothing(q *gojq.Query) bool {
	t := bare(q)
	return t.Type == gojq.TermTypeNull || t.Object != nil && len(t.Object.KeyVals) == 0 || t.Func != nil && t.Func.Name == "empty"
}

func isComparedWithNull(q *gojq.Query) bool {
	hasNull := bare(q.Left).Type == gojq.TermTypeNull || bare(q.Right).Type == gojq.TermTypeNull
	return hasNull && (q.Op == gojq.OpEq || q.Op == gojq.OpNe)
}

// constantText returns the text of a query that is a plain string, or "".
func constantText(q *gojq.Query) string {
	if t := bare(q); t.Type == gojq.TermTypeString {
		return t.Str.Str
	}
	return ""
}

// constantKey returns the key of .key, ."key" and .["key"], or "".
func constantKey(i *gojq.Index) string {
	switch {
	case i.IsSlice:
		return ""
	case i.Str != nil:
		return i.Str.Str
	case i.Start != nil:
		return constantText(i.Start)
	}
	return i.Name
}

// constantPath returns the keys of ["a", "b"], or nil.
func constantPath(q *gojq.Query) (keys []string) {
	if bare(q).Array == nil {
		return nil
	}
	rest := bare(q).Array.Query
	for rest != nil && rest.Op == gojq.OpComma {
		keys = append(keys, constantText(rest.Right))
		rest = rest.Left
	}
	keys = append(keys, constantText(rest))
	if slices.Contains(keys, "") {
		return nil
	}
	slices.Reverse(keys)
	return keys
}
