package importer

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// variables holds what is known of the shell's variables. One that is not Set is not known.
type variables map[string]expand.Variable

func scalar(s string) expand.Variable { return expand.Variable{Set: true, Kind: expand.String, Str: s} }

func list(items []string) expand.Variable {
	return expand.Variable{Set: true, Kind: expand.Indexed, List: items}
}

func (v variables) forget(names ...string) {
	for _, name := range names {
		v[name] = expand.Variable{}
	}
}

// Get and Each make it an expand.Environ.
func (v variables) Get(name string) expand.Variable {
	if n, err := strconv.ParseUint(name, 10, 16); err == nil && n > 0 && int(n) <= len(v["@"].List) {
		return scalar(v["@"].List[n-1])
	}
	if name == "*" {
		return v["@"]
	}
	return v[name]
}

func (variables) Each(func(string, expand.Variable) bool) {}

// check refuses a word whose value depends on more than the script's text.
func (s *script) check(word *syntax.Word) (err error) {
	syntax.Walk(word, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst, *syntax.ProcSubst, *syntax.ArithmExp, *syntax.ExtGlob:
			err = errors.New("it uses the result of a command or a calculation")
		case *syntax.Word:
			if first, ok := firstLiteral(node); ok && strings.HasPrefix(first, "~") {
				err = errors.New("~ stands for the home folder of whoever runs the script")
			}
		case *syntax.ParamExp:
			switch ifs, changed := s.vars["IFS"]; {
			case node.Param == nil || node.Excl || node.Slice != nil || node.Index != nil && !plainIndex(node.Index):
				err = errors.New("it uses a variable in a way that is not followed")
			case !s.vars.Get(node.Param.Value).Set:
				err = fmt.Errorf("the value of $%s is not known here", node.Param.Value)
			case changed && !ifs.Set:
				err = errors.New("the value of $IFS is not known here")
			}
		}
		return err == nil
	})
	return err
}

func firstLiteral(word *syntax.Word) (string, bool) {
	if len(word.Parts) > 0 {
		if literal, ok := word.Parts[0].(*syntax.Lit); ok {
			return literal.Value, true
		}
	}
	return "", false
}

func plainIndex(index syntax.ArithmExpr) bool {
	word, ok := index.(*syntax.Word)
	return ok && word.Lit() != "" && strings.Trim(word.Lit(), "@*0123456789") == ""
}

// fields expands words as the arguments of a command.
func (s *script) fields(words []*syntax.Word) ([]string, error) {
	for _, word := range words {
		if err := s.check(word); err != nil {
			return nil, err
		}
	}
	fields, err := expand.Fields(&expand.Config{Env: s.vars}, words...)
	for _, field := range fields {
		if s.steps += 1 + len(field)/64; strings.ContainsAny(field, "*?[") {
			return nil, errors.New("it uses *, ? or [, which may stand for file names")
		}
	}
	return fields, err
}

// command returns the name of the command that c runs, or "" if that is not known.
func (s *script) command(c *syntax.CallExpr) string {
	if name := c.Args[0].Lit(); name != "" {
		return strings.TrimPrefix(name, `\`)
	}
	if fields, err := s.fields(c.Args[:1]); err == nil && len(fields) > 0 {
		return fields[0]
	}
	return ""
}

func (s *script) assign(a *syntax.Assign) {
	s.vars[nameOf(a)] = s.value(a)
}

func (s *script) value(a *syntax.Assign) (value expand.Variable) {
	old := s.vars[nameOf(a)]
	switch {
	case a.Index != nil, a.Append && !old.Set, old.Set && (a.Array != nil) != (old.Kind == expand.Indexed):
		return value
	case a.Array != nil:
		var words []*syntax.Word
		for _, element := range a.Array.Elems {
			if words = append(words, element.Value); element.Index != nil || element.Value == nil {
				return value
			}
		}
		if items, err := s.fields(words); err == nil && a.Append {
			value = list(append(old.List[:len(old.List):len(old.List)], items...))
		} else if err == nil {
			value = list(items)
		}
	case a.Value == nil:
		value = scalar("")
	case s.check(a.Value) != nil:
		s.doubt(a.Value, "it is inside a command substitution")
	default:
		if expanded, err := expand.AssignValue(&expand.Config{Env: s.vars}, a.Value); err == nil {
			value = scalar(expanded)
		}
	}
	if a.Append {
		value.Str = old.Str + value.Str
	}
	s.steps += (len(value.Str) + len(value.List)) / 64
	return value
}

// declare handles export, readonly, local and their like, which expand all values before they set any.
func (s *script) declare(decl *syntax.DeclClause) {
	values, plain := variables{}, true
	for _, a := range decl.Args {
		switch {
		case a.Name == nil:
			plain = plain && a.Value != nil && strings.Trim(a.Value.Lit(), "arx") == "-" // other options change values
		case plain && !a.Naked:
			values[a.Name.Value] = s.value(a)
		case !plain || decl.Variant.Value != "export" && decl.Variant.Value != "readonly":
			values.forget(a.Name.Value)
		}
	}
	for name, value := range values {
		if n := len(s.frames); n > 0 && plain && decl.Variant.Value != "export" && decl.Variant.Value != "readonly" {
			if _, hidden := s.frames[n-1][name]; !hidden {
				s.frames[n-1][name] = s.vars[name]
			}
		}
		s.vars[name] = value
	}
}
