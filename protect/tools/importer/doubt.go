package importer

import (
	"cmp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// doubt passes over a part of the script that may run any number of times. Its calls are
// reported, and what it may change is no longer known.
func (s *script) doubt(part syntax.Node, why string) {
	syntax.Walk(part, func(node syntax.Node) bool {
		s.steps++
		s.vars.forget(changedBy(node)...)
		switch node := node.(type) {
		case *syntax.FuncDecl:
			if node.Name != nil && node.Name.Value != function { // either body may be the one that is called
				s.functions[node.Name.Value] = &syntax.Stmt{Cmd: &syntax.IfClause{
					Position: node.Position, Then: []*syntax.Stmt{node.Body, cmp.Or(s.functions[node.Name.Value], &syntax.Stmt{})},
				}}
			} else {
				s.define(node)
			}
			return false
		case *syntax.CallExpr:
			s.doubtCommand(part, node, why)
		}
		return s.steps <= maxSteps
	})
}

func (s *script) doubtCommand(part syntax.Node, c *syntax.CallExpr, why string) {
	if len(c.Args) == 0 {
		return
	}
	name, line := s.command(c), c.Pos().Line()
	if s.mentions(c) {
		why, hint := why, "write its rule by hand, or change the call in a copy of the script"
		if name != function && strings.Contains(strings.ToLower(name), function) {
			why, hint = "the command is not spelt "+function, punctuation(name)
		}
		s.leave(c, why, hint)
		s.vars.forget(s.clobbered...)
	}
	if body := s.functions[name]; body != nil && !s.following[body] {
		before, args := s.jump, s.vars["@"]
		s.following[body] = true
		s.doubt(body, why)
		s.following[body], s.vars["@"] = false, args
		if s.jump.outOf == aFunction {
			s.jump = before
		}
	}
	switch name {
	case "source", ".", "eval":
		clear(s.vars)
		if !slices.Contains(s.sourced, int(line)) && len(s.sourced) < 10 {
			s.sourced = append(s.sourced, int(line))
		}
	case "exit":
		if len(s.calls) > 0 { // before the first call, it guards the script as a whole, as a lock does
			s.mayJump(theScript, c)
		}
	case "return":
		s.mayJump(aFunction, c)
	case "break", "continue":
		if len(c.Args) > 1 { // out of several loops
			s.mayJump(aFunction, c)
		} else if s.loops > 0 && !isLoop(part) {
			s.mayJump(aLoop, c)
		}
	}
}

// isLoop tells whether a break or continue in part belongs to part.
func isLoop(part syntax.Node) bool {
	switch part.(type) {
	case *syntax.ForClause, *syntax.WhileClause:
		return true
	}
	return false
}

// changedBy lists the variables that one node may set. "@" stands for the arguments.
func changedBy(node syntax.Node) (names []string) {
	switch node := node.(type) {
	case *syntax.DeclClause:
		for _, a := range node.Args {
			names = append(names, nameOf(a))
		}
	case *syntax.WordIter:
		return []string{node.Name.Value}
	case *syntax.ParamExp:
		if node.Param != nil && node.Exp != nil && (node.Exp.Op == syntax.AssignUnset || node.Exp.Op == syntax.AssignUnsetOrNull) {
			return []string{node.Param.Value}
		}
	case *syntax.BinaryArithm:
		return operand(node.X)
	case *syntax.UnaryArithm:
		return operand(node.X)
	case *syntax.CallExpr:
		return changedByCommand(node)
	}
	return names
}

func operand(x syntax.ArithmExpr) []string {
	if word, ok := x.(*syntax.Word); ok {
		return []string{word.Lit()}
	}
	return nil
}

func changedByCommand(c *syntax.CallExpr) (names []string) {
	if len(c.Args) == 0 {
		for _, a := range c.Assigns {
			names = append(names, nameOf(a))
		}
		return names
	}
	switch c.Args[0].Lit() {
	case "shift", "set":
		return []string{"@"}
	case "read", "unset", "mapfile", "readarray", "getopts", "printf":
		for _, word := range c.Args[1:] {
			if plain, err := expand.Literal(nil, word); err == nil {
				name, _, _ := strings.Cut(plain, "[")
				names = append(names, name)
			}
		}
	}
	return names
}

func nameOf(a *syntax.Assign) string {
	if a.Name == nil {
		return ""
	}
	return a.Name.Value
}
