package main

// Type-checking the standard library, with package graph and with goroutines.

import (
	"context"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/graph"
)

func stdRow() row {
	timed := func(drive driver) func(*trial) {
		return func(t *trial) {
			pkgs := t.stdPackages()
			t.measure(func() {
				if drive(pkgs, typeChecker{token.NewFileSet()}, cores) == len(pkgs) {
					t.tick()
				}
			})
		}
	}
	return row{
		name: "type-checking std", size: 1, metric: totalTime, target: faster(0.97),
		bobbin: timed(driveGraph), peers: []contender{{name: goroutinesPeer, run: timed(driveGoroutines)}},
	}
}

const goroutinesPeer = "goroutines and a semaphore"

// A stdPackage is what go list says of a package, and what it took to check.
type stdPackage struct {
	ImportPath, Dir          string
	CompiledGoFiles, Imports []string
	ImportMap                map[string]string

	Parsing, Checking time.Duration
}

// stdPackages lists the packages to check, each after those that it imports.
func (t *trial) stdPackages() (pkgs []*stdPackage) {
	pattern := "std"
	if t.checking {
		pattern = "container/..."
	}
	out := goTool("list", "-deps", "-compiled", "-json=ImportPath,Dir,CompiledGoFiles,Imports,ImportMap", pattern)
	for decoder := json.NewDecoder(strings.NewReader(out)); decoder.More(); {
		p := new(stdPackage)
		check(decoder.Decode(p))
		p.Imports = slices.DeleteFunc(p.Imports, func(path string) bool { return path == "C" })
		pkgs = append(pkgs, p)
	}
	return pkgs
}

// A compiler does the two steps of a package. Only the second needs its imports.
type compiler interface {
	parse(p *stdPackage) []*ast.File
	check(p *stdPackage, files []*ast.File, imports []*types.Package) *types.Package
}

// A driver compiles pkgs, at most workers at once, and returns how many it did.
type driver func(pkgs []*stdPackage, c compiler, workers int) int

func driveGraph(pkgs []*stdPackage, c compiler, workers int) int {
	ctx := context.Background()
	pool := must(bobbin.NewPool(ctx, graphPool(workers)))
	defer func() { check(pool.Close()) }()
	var paths []string
	byPath := map[string]*stdPackage{}
	for _, p := range pkgs {
		paths, byPath[p.ImportPath] = append(paths, p.ImportPath), p
	}
	var compile *graph.Query[string, *types.Package]
	compile = graph.Define(graph.New(pool), graph.Rule[string, *types.Package]{
		Name: "compile",
		Compute: func(ctx context.Context, path string) (*types.Package, error) {
			p := byPath[path]
			files := c.parse(p)
			imports, err := compile.GetAll(ctx, p.Imports...)
			if err != nil {
				return nil, err
			}
			return c.check(p, files, imports), nil
		},
	})
	return len(must(compile.GetAll(ctx, paths...)))
}

func driveGoroutines(pkgs []*stdPackage, c compiler, workers int) int {
	type result struct {
		done  chan struct{}
		types *types.Package
	}
	results := map[string]*result{}
	for _, p := range pkgs {
		results[p.ImportPath] = &result{done: make(chan struct{})}
	}
	semaphore := make(chan struct{}, workers)
	var all sync.WaitGroup
	for _, p := range pkgs {
		all.Go(func() {
			defer close(results[p.ImportPath].done)
			semaphore <- struct{}{}
			files := c.parse(p)
			<-semaphore
			var imports []*types.Package
			for _, path := range p.Imports {
				<-results[path].done
				imports = append(imports, results[path].types)
			}
			semaphore <- struct{}{}
			results[p.ImportPath].types = c.check(p, files, imports)
			<-semaphore
		})
	}
	all.Wait()
	return len(results)
}

type typeChecker struct{ fset *token.FileSet }

func (c typeChecker) parse(p *stdPackage) (files []*ast.File) {
	for _, name := range p.CompiledGoFiles {
		if !filepath.IsAbs(name) {
			name = filepath.Join(p.Dir, name)
		}
		files = append(files, must(parser.ParseFile(c.fset, name, nil, parser.SkipObjectResolution)))
	}
	return files
}

func (c typeChecker) check(p *stdPackage, files []*ast.File, imports []*types.Package) *types.Package {
	if p.ImportPath == "unsafe" {
		return types.Unsafe
	}
	config := types.Config{Importer: importer{p, imports}, Sizes: types.SizesFor("gc", runtime.GOARCH)}
	return must(config.Check(p.ImportPath, c.fset, files, nil))
}

type importer struct {
	from    *stdPackage
	imports []*types.Package
}

func (i importer) Import(path string) (*types.Package, error) {
	if mapped, ok := i.from.ImportMap[path]; ok {
		path = mapped
	}
	return i.imports[slices.Index(i.from.Imports, path)], nil
}
