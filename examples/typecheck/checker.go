package main

// The queries, each of which asks for those after it:
//
//	check(package)    finds the errors of a whole package
//	declare(package)  gives importers its types, and ignores function bodies
//	outline(file)     is parse, but counts as unchanged if only bodies have changed
//	parse(file)
//	read(file), listed(package)   are the inputs, which the watcher invalidates
//
// So an edit inside a function has its own package checked again, and no other.

import (
	"bytes"
	"context"
	"errors"
	"go/ast"
	"go/build"
	"go/token"
	"go/types"
	"os"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/graph"
)

type checker struct {
	graph          *graph.Graph
	check, declare *graph.Query[string, result]
	outline, parse *graph.Query[string, source]
	read           *graph.Query[string, []byte]
	listed         *graph.Query[string, *listing]

	fset     *token.FileSet
	listings sync.Map     // from import path to the latest *listing
	checked  atomic.Int64 // packages, since the last summary
}

// A result is what became of a package. Errors in it are part of the value: the
// only errors of check and declare are import cycles and interruptions.
type result struct {
	types    *types.Package // nil unless it can be imported
	problems []problem
	broken   string // a dependency with errors, for which the package was skipped
}

func newChecker(pool *bobbin.Pool) *checker {
	g := graph.New(pool)
	c := &checker{graph: g, fset: token.NewFileSet()}
	c.listed = graph.Define(g, graph.Rule[string, *listing]{
		Name: "listed",
		Compute: func(_ context.Context, path string) (*listing, error) {
			if p, ok := c.listings.Load(path); ok {
				return p.(*listing), nil
			}
			return nil, errors.New("go list says nothing of " + path)
		},
	})
	c.read = graph.Define(g, graph.Rule[string, []byte]{
		Name:    "read",
		Compute: func(_ context.Context, file string) ([]byte, error) { return os.ReadFile(file) },
		Equal:   bytes.Equal,
	})
	c.parse = graph.Define(g, graph.Rule[string, source]{
		Name: "parse",
		Compute: func(ctx context.Context, file string) (source, error) {
			text, err := c.read.Get(ctx, file)
			if err != nil {
				return source{problems: []problem{unreadable(file, err)}}, ctx.Err()
			}
			return parseFile(c.fset, file, text), nil
		},
	})
	c.outline = graph.Define(g, graph.Rule[string, source]{Name: "outline", Compute: c.parse.Get, Equal: sameOutline})
	c.declare = graph.Define(g, graph.Rule[string, result]{
		Name:    declareRule,
		Compute: func(ctx context.Context, path string) (result, error) { return c.typeCheck(ctx, path, false) },
	})
	c.check = graph.Define(g, graph.Rule[string, result]{
		Name: "check",
		Compute: func(ctx context.Context, path string) (result, error) {
			defer c.checked.Add(1)
			r, err := c.typeCheck(ctx, path, true)
			r.types = nil // nobody imports this one, and its functions' scopes are large
			return r, err
		},
	})
	return c
}

const declareRule = "declare"

// update takes in a new list of packages.
func (c *checker) update(pkgs []*listing) {
	for _, p := range pkgs {
		if old, ok := c.listings.Swap(p.ImportPath, p); ok && !reflect.DeepEqual(old, p) {
			c.listed.Invalidate(p.ImportPath)
		}
	}
}

func (c *checker) typeCheck(ctx context.Context, path string, bodies bool) (r result, err error) {
	p, err := c.listed.Get(ctx, path)
	switch {
	case err != nil:
		return r, err
	case p.Error != nil:
		return result{problems: []problem{unlistable(p)}}, nil
	case path == "unsafe":
		return result{types: types.Unsafe}, nil
	}

	syntax := c.outline
	if bodies {
		syntax = c.parse
	}
	sources, err := syntax.GetAll(ctx, p.files()...)
	if err != nil {
		return r, err
	}
	var files []*ast.File
	for _, s := range sources {
		files, r.problems = append(files, s.file), append(r.problems, s.problems...)
	}
	if len(r.problems) > 0 {
		return r, nil
	}

	imports, err := c.declare.GetAll(ctx, p.Imports...)
	if err != nil {
		return r, err
	}
	for i, imported := range imports {
		if len(imported.problems) > 0 {
			return result{broken: p.Imports[i]}, nil
		} else if imported.broken != "" {
			return imported, nil
		}
	}

	config := types.Config{
		IgnoreFuncBodies: !bodies,
		Sizes:            types.SizesFor("gc", build.Default.GOARCH),
		Error:            func(err error) { r.problems = appendTypeError(r.problems, err.(types.Error)) },
		Importer: importer(func(path string) (*types.Package, error) {
			if i := slices.Index(p.Imports, p.resolve(path)); i >= 0 {
				return imports[i].types, nil
			}
			return nil, errors.New("go list did not see this import")
		}),
	}
	if p.Module != nil && p.Module.GoVersion != "" {
		config.GoVersion = "go" + p.Module.GoVersion
	}
	if pkg, err := config.Check(path, c.fset, files, nil); err == nil {
		r.types = pkg
		return r, nil
	}
	_, err = c.parse.GetAll(ctx, p.files()...) // errors have positions, which an outline lacks
	return r, err
}

type importer func(path string) (*types.Package, error)

func (f importer) Import(path string) (*types.Package, error) { return f(path) }
