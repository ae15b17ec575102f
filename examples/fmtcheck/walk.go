package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/parallel"
)

// A file is a path and what is known of it. Its error is data: returned from
// a task, it would cancel the work on all the other files.
type file struct {
	path        string
	unformatted bool
	err         error
}

// findFiles returns the files that gofmt would visit, in gofmt's order.
func findFiles(ctx context.Context, paths []string) ([]file, error) {
	// Walking waits on the disk rather than the CPU, so the pool is elastic.
	pool, err := bobbin.NewPool(ctx, bobbin.Config{Name: "io", Workers: bobbin.Unlimited})
	if err != nil {
		return nil, err
	}
	trees, err := parallel.Map(ctx, pool, paths, func(ctx context.Context, path string) ([]file, error) {
		files, err := walk(ctx, pool, path)
		// gofmt leaves an argument at the first folder that it cannot read.
		if i := slices.IndexFunc(files, func(f file) bool { return f.err != nil }); i >= 0 {
			files = files[:i+1]
		}
		return files, err
	}, bobbin.Name("walk"))
	return slices.Concat(trees...), err
}

// walk returns path itself, or the Go files below it if it is a folder.
func walk(ctx context.Context, pool *bobbin.Pool, path string) ([]file, error) {
	if info, err := os.Lstat(path); err != nil || !info.IsDir() {
		return []file{{path: path, err: err}}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return []file{{path: path, err: err}}, nil
	}
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool {
		return !e.IsDir() && (strings.HasPrefix(e.Name(), ".") || !strings.HasSuffix(e.Name(), ".go"))
	})
	// A task may wait for more tasks on its own pool, to any depth.
	trees, err := parallel.Map(ctx, pool, entries, func(ctx context.Context, e os.DirEntry) ([]file, error) {
		return walk(ctx, pool, filepath.Join(path, e.Name()))
	}, bobbin.Name("walk"))
	return slices.Concat(trees...), err
}
