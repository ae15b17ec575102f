package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
)

// A source is a parsed file.
type source struct {
	file     *ast.File
	problems []problem
	outline  [sha256.Size]byte // of its declarations, less the bodies of functions
}

func parseFile(fset *token.FileSet, name string, text []byte) (s source) {
	var err error
	s.file, err = parser.ParseFile(fset, name, text, parser.SkipObjectResolution)
	if list, ok := errors.AsType[scanner.ErrorList](err); ok {
		for _, e := range list {
			s.problems = append(s.problems, problem{e.Pos, e.Msg})
		}
		return s
	}

	hash := sha256.New()
	fmt.Fprintln(hash, s.file.Name.Name, s.file.GoVersion)
	for _, decl := range s.file.Decls {
		end := decl.End()
		if f, ok := decl.(*ast.FuncDecl); ok && f.Body != nil {
			end = f.Body.Lbrace + 1
		}
		fmt.Fprintf(hash, "%s\n", text[decl.Pos()-s.file.FileStart:end-s.file.FileStart])
	}
	hash.Sum(s.outline[:0])
	return s
}

func sameOutline(a, b source) bool {
	return a.outline == b.outline && len(a.problems)+len(b.problems) == 0
}
