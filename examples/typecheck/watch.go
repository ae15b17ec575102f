package main

import (
	"context"
	"io/fs"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const pollEvery = 200 * time.Millisecond

// watch checks the packages, and again after each change, until ctx ends.
func watch(ctx context.Context, c *checker, patterns []string) error {
	pkgs, err := list(ctx, patterns)
	if err != nil {
		return err
	}
	var seen map[string]stamp
	trees := map[string]bool{}
	for {
		addTrees(trees, pkgs)
		if now := scan(trees); seen == nil || !maps.Equal(now, seen) {
			c.read.Invalidate(changed(seen, now)...)
			seen = now
			// Any edit may have changed the imports or the build constraints.
			if pkgs, err = list(ctx, patterns); err == nil {
				_, err = checkAndPrint(ctx, c, pkgs)
				c.graph.Prune() // of files and packages that have gone
			}
			if err != nil && ctx.Err() == nil {
				log.Print("typecheck: ", err)
			}
		}
		select {
		case <-time.After(pollEvery):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// addTrees adds the folders in which pkgs may be edited, or be joined by new ones.
func addTrees(trees map[string]bool, pkgs []*listing) {
	for _, p := range pkgs {
		switch m := p.Module; {
		case m != nil && (m.Version == "" || m.Replace != nil && m.Replace.Version == ""):
			trees[m.Dir] = true
		case m == nil && !p.DepOnly:
			trees[p.Dir] = true
		}
	}
}

// A stamp changes whenever a file is saved.
type stamp struct {
	modified, size int64
	mode           fs.FileMode
}

// scan stamps the source files in trees. It leaves out what it cannot read,
// which go list will report if that matters.
func scan(trees map[string]bool) map[string]stamp {
	stamps := map[string]stamp{}
	for tree := range trees {
		_ = fs.WalkDir(os.DirFS(tree), ".", func(name string, entry fs.DirEntry, err error) error {
			switch path := filepath.Join(tree, name); {
			case err != nil:
			case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
				return fs.SkipDir
			case isSource(entry.Name()):
				if info, err := os.Stat(path); err == nil {
					stamps[path] = stamp{info.ModTime().UnixNano(), info.Size(), info.Mode()}
				}
			}
			return nil
		})
	}
	return stamps
}

func isSource(name string) bool {
	return slices.Contains([]string{".go", ".h", ".mod", ".sum", ".work"}, filepath.Ext(name)) &&
		!strings.HasSuffix(name, "_test.go")
}

// changed returns the files that were saved, added or removed.
func changed(before, after map[string]stamp) (files []string) {
	for file := range before {
		if before[file] != after[file] {
			files = append(files, file)
		}
	}
	for file := range after {
		if _, ok := before[file]; !ok {
			files = append(files, file)
		}
	}
	return files
}
