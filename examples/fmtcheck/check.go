package main

import (
	"bytes"
	"context"
	"fmt"
	"go/format"
	"go/parser"
	"go/token"
	"os"
	"slices"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/parallel"
)

// checkFiles checks files on a pool, and prints the results in order as they come.
func checkFiles(ctx context.Context, cfg bobbin.Config, files []file, out *printer) error {
	pool, err := bobbin.NewPool(ctx, cfg)
	if err != nil {
		return err
	}
	check := func(_ context.Context, f file) (file, error) {
		if f.err == nil {
			f.unformatted, f.err = isUnformatted(f.path)
		}
		return f, nil
	}
	defer out.clearProgress()
	for f, err := range parallel.Stream(ctx, pool, slices.Values(files), check, bobbin.Name("format")) {
		if err != nil {
			return err
		}
		out.print(f)
		out.showProgress(len(files))
	}
	return nil
}

func isUnformatted(path string) (bool, error) {
	src, err := os.ReadFile(path)
	if err != nil {
		return false, err
	}
	// format.Source accepts a fragment of a file, and gofmt does not.
	if _, err := parser.ParseFile(token.NewFileSet(), path, src, parser.PackageClauseOnly); err != nil {
		return false, err
	}
	formatted, err := format.Source(src)
	if err != nil {
		return false, fmt.Errorf("%s:%w", path, err) // err starts with line:column
	}
	return !bytes.Equal(src, formatted), nil
}
