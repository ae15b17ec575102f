package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A listing is what go list says of a package.
type listing struct {
	ImportPath, Dir   string
	GoFiles, CgoFiles []string
	CompiledGoFiles   []string // after cgo; none if the package or a dependency has an Error
	Imports           []string
	ImportMap         map[string]string // from a path in the source, where that differs
	DepOnly           bool              // no pattern names it
	Module            *module
	Error             *struct{ Pos, Err string }
}

type module struct {
	Dir, GoVersion string
	Version        string // empty unless it was downloaded
	Replace        *module
}

const listingFields = "ImportPath,Dir,GoFiles,CgoFiles,CompiledGoFiles,Imports,ImportMap,DepOnly,Module,Error"

// list returns the packages that match patterns, each after those that it imports.
func list(ctx context.Context, patterns []string) (pkgs []*listing, err error) {
	args := []string{"list", "-e", "-deps", "-compiled", "-pgo=off", "-json=" + listingFields, "--"}
	cmd := exec.CommandContext(ctx, "go", append(args, patterns...)...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	var bad []error
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		p := new(listing)
		if err := decoder.Decode(p); err != nil {
			return nil, fmt.Errorf("go list: %w", err)
		}
		p.Imports = slices.DeleteFunc(p.Imports, func(path string) bool { return path == "C" })
		switch {
		case p.Error == nil:
		case strings.HasPrefix(p.Error.Err, "import cycle not allowed"):
			p.Error = nil // go list blames whichever it came to first; the graph names them all
		case p.Dir == "" && !p.DepOnly:
			bad = append(bad, fmt.Errorf("%s: %s", p.ImportPath, p.Error.Err))
		}
		pkgs = append(pkgs, p)
	}
	if len(pkgs) == 0 {
		return nil, fmt.Errorf("no packages match %s", strings.Join(patterns, " "))
	}
	return pkgs, errors.Join(bad...)
}

func (p *listing) files() []string {
	files := slices.Clone(p.CompiledGoFiles)
	if len(files) == 0 {
		files = slices.Concat(p.GoFiles, p.CgoFiles)
	}
	for i, name := range files {
		if !filepath.IsAbs(name) {
			files[i] = filepath.Join(p.Dir, name)
		}
	}
	return files
}

// resolve returns the package that p means by an import of path.
func (p *listing) resolve(path string) string {
	if mapped, ok := p.ImportMap[path]; ok {
		return mapped
	}
	return path
}
