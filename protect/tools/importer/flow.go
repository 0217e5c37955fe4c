package importer

import (
	"fmt"
	"maps"

	"mvdan.cc/sh/v3/syntax"
)

// jump is an exit, return, break or continue because of which what follows may not run.
type jump struct {
	outOf int
	why   string
}

const (
	nothing = iota
	aLoop
	aFunction
	theScript
)

func (s *script) mayJump(outOf int, c *syntax.CallExpr) {
	if outOf > s.jump.outOf {
		s.jump = jump{outOf, fmt.Sprintf("it may not be reached, because of the %s on line %d", s.command(c), c.Pos().Line())}
	}
}

// land ends a jump at the end of what it jumps out of.
func (s *script) land(outOf int) {
	if s.jump.outOf == outOf {
		s.jump = jump{}
	}
}

func (s *script) run(statements []*syntax.Stmt) {
	for _, statement := range statements {
		if s.steps++; s.steps > maxSteps {
			return
		}
		switch {
		case s.jump.outOf != nothing:
			s.doubt(statement, s.jump.why)
		case statement.Background:
			s.subshell(statement)
		default:
			s.statement(statement)
		}
	}
}

func (s *script) statement(statement *syntax.Stmt) {
	switch cmd := statement.Cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		s.simple(cmd, statement.Comments)
	case *syntax.DeclClause:
		s.declare(cmd)
	case *syntax.FuncDecl:
		s.define(cmd)
	case *syntax.Block:
		s.run(cmd.Stmts)
	case *syntax.Subshell:
		s.subshell(cmd.Stmts...)
	case *syntax.TimeClause:
		if cmd.Stmt != nil {
			s.statement(cmd.Stmt)
		}
	case *syntax.BinaryCmd:
		if cmd.Op == syntax.AndStmt || cmd.Op == syntax.OrStmt {
			s.statement(cmd.X)
			s.doubt(cmd.Y, "it runs only if the command before "+cmd.Op.String()+" lets it")
		} else {
			s.subshell(cmd.X)
			s.subshell(cmd.Y)
		}
	case *syntax.ForClause:
		s.loop(cmd)
	default:
		s.doubt(cmd, fmt.Sprintf("it depends on the condition or loop on line %d", cmd.Pos().Line()))
	}
}

// subshell runs statements whose variables, and whose exit, stay their own.
func (s *script) subshell(statements ...*syntax.Stmt) {
	vars, functions, frames := s.vars, s.functions, s.frames
	s.vars, s.functions, s.frames = maps.Clone(vars), maps.Clone(functions), nil
	s.steps += (len(vars) + len(functions)) / 16
	for _, statement := range statements {
		waited := *statement
		waited.Background = waited.Background && len(statements) > 1
		s.run([]*syntax.Stmt{&waited})
	}
	s.vars, s.functions, s.frames, s.jump = vars, functions, frames, jump{}
}

func (s *script) loop(loop *syntax.ForClause) {
	why := fmt.Sprintf("the loop on line %d is not over a plain list", loop.Pos().Line())
	list, ok := loop.Loop.(*syntax.WordIter)
	if !ok || loop.Select || !list.InPos.IsValid() {
		s.doubt(loop, why)
		return
	}
	items, err := s.fields(list.Items)
	if err != nil {
		s.doubt(loop, why+": "+err.Error())
		return
	}
	s.loops++
	for _, item := range items {
		s.vars[list.Name.Value] = scalar(item)
		s.run(loop.Do)
	}
	s.loops--
	if s.jump.outOf == aLoop {
		s.vars.forget(list.Name.Value)
	}
	s.land(aLoop)
}

func (s *script) simple(c *syntax.CallExpr, comments []syntax.Comment) {
	if len(c.Args) == 0 {
		for _, a := range c.Assigns {
			s.assign(a)
		}
		return
	}
	switch name := s.command(c); {
	case name == function:
		s.reached[c] = true
		s.convert(c, comments)
		s.vars.forget(s.clobbered...)
	case s.functions[name] != nil && s.depth < maxDepth && len(c.Assigns) == 0:
		s.enter(s.functions[name], c)
	case name == "exit":
		s.mayJump(theScript, c)
	default:
		s.doubt(c, fmt.Sprintf("it is run by way of another command, on line %d", c.Pos().Line()))
	}
}

// enter runs a function of the script.
func (s *script) enter(body *syntax.Stmt, c *syntax.CallExpr) {
	args, err := s.fields(c.Args)
	s.frames = append(s.frames, variables{"@": s.vars["@"]})
	if s.vars.forget("@"); err == nil {
		s.vars["@"] = list(args[1:])
	}
	s.depth++
	s.run([]*syntax.Stmt{body})
	s.depth--
	maps.Copy(s.vars, s.frames[len(s.frames)-1])
	s.frames = s.frames[:len(s.frames)-1]
	s.land(aFunction)
}

func (s *script) define(f *syntax.FuncDecl) {
	if f.Name == nil {
		return
	}
	if f.Name.Value != function {
		s.functions[f.Name.Value] = f.Body
		return
	}
	local := map[string]bool{}
	for node := range syntax.Preorder(f.Body) {
		if decl, ok := node.(*syntax.DeclClause); ok && decl.Variant.Value == "local" {
			for _, a := range decl.Args {
				local[nameOf(a)] = true
			}
		}
		for _, name := range changedBy(node) {
			if !local[name] && name != "@" {
				s.clobbered = append(s.clobbered, name)
			}
		}
	}
}
