package main

import (
	"context"
	"errors"
	"fmt"
	"go/token"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/graph"
)

// A report is the outcome of a round of checks, in a fixed order.
type report struct {
	packages int
	problems []problem
	skipped  []string // each with the reason
}

// checkAndPrint reports whether pkgs are free of errors.
func checkAndPrint(ctx context.Context, c *checker, pkgs []*listing) (clean bool, err error) {
	stopProgress := showProgress(c.graph)
	r, err := c.report(ctx, pkgs)
	if stopProgress(); err != nil {
		return false, err
	}
	for _, p := range r.problems {
		fmt.Println(p)
	}
	for _, line := range r.skipped {
		log.Print("typecheck: skipped ", line)
	}
	log.Printf("typecheck: packages: %d, unchanged: %d, skipped: %d, errors: %d",
		r.packages, r.packages-int(c.checked.Swap(0)), len(r.skipped), len(r.problems))
	return len(r.problems) == 0, nil
}

// report checks the packages that the patterns name, and the declarations of the rest.
func (c *checker) report(ctx context.Context, pkgs []*listing) (r report, err error) {
	c.update(pkgs)
	var named []string
	for _, p := range pkgs {
		if !p.DepOnly {
			named = append(named, p.ImportPath)
		}
	}
	r.packages = len(named)
	if _, err := c.check.GetAll(ctx, named...); err != nil && cycleIn(err) == nil {
		return r, err
	}

	for _, p := range pkgs {
		query := c.check
		if p.DepOnly {
			query = c.declare
		}
		got, err := query.Get(ctx, p.ImportPath)
		if err != nil {
			_, err = c.declare.Get(ctx, p.ImportPath) // a key that is on a cycle names its own
		}
		r.problems = append(r.problems, got.problems...)
		reason := ""
		switch cycle := cycleIn(err); {
		case cycle != nil:
			r.problems = append(r.problems, c.cycleProblem(ctx, cycle))
			if reason = "it is on an import cycle"; !slices.Contains(cycle, p.ImportPath) {
				reason = "it needs " + cycle[0] + ", which is on an import cycle"
			}
		case err != nil:
			return r, err
		case got.broken != "":
			reason = "it needs " + got.broken + ", which has errors"
		}
		if reason != "" && !p.DepOnly {
			r.skipped = append(r.skipped, p.ImportPath+": "+reason)
		}
	}
	slices.Sort(r.skipped)
	slices.SortFunc(r.problems, byPosition)
	r.problems = slices.Compact(r.problems)
	return r, ctx.Err()
}

// cycleIn returns the packages of the import cycle that err tells of, or nil.
func cycleIn(err error) (paths []string) {
	if cycle, ok := errors.AsType[*bobbin.CycleError](err); ok {
		for _, task := range cycle.Tasks {
			paths = append(paths, task[len(declareRule+"("):len(task)-len(")")])
		}
	}
	return paths
}

// cycleProblem reports a cycle at its first import.
func (c *checker) cycleProblem(ctx context.Context, cycle []string) problem {
	cycle = append(slices.Clip(cycle), cycle[0])
	found := problem{token.Position{Filename: cycle[0]}, "import cycle: " + strings.Join(cycle, " imports ")}
	p, err := c.listed.Get(ctx, cycle[0])
	if err != nil {
		return found
	}
	sources, err := c.parse.GetAll(ctx, p.files()...)
	for i := 0; err == nil && i < len(sources); i++ {
		for _, spec := range sources[i].file.Imports {
			if path, _ := strconv.Unquote(spec.Path.Value); p.resolve(path) == cycle[1] {
				found.at = c.fset.Position(spec.Path.Pos())
				return found
			}
		}
	}
	return found
}

// showProgress keeps a line current on standard error, if that is a terminal.
func showProgress(g *graph.Graph) (stop func()) {
	if info, err := os.Stderr.Stat(); err != nil || info.Mode()&os.ModeCharDevice == 0 {
		return func() {}
	}
	var shower sync.WaitGroup
	done, before := make(chan struct{}), g.Stats().Computed
	shower.Go(func() {
		for line := ""; ; {
			s := g.Stats()
			line = fmt.Sprintf("%-*s", len(line), fmt.Sprintf("checking: %d steps done, %d pending", s.Computed-before, s.Pending))
			fmt.Fprint(os.Stderr, "\r", line)
			select {
			case <-time.After(100 * time.Millisecond):
			case <-done:
				fmt.Fprintf(os.Stderr, "\r%*s\r", len(line), "")
				return
			}
		}
	})
	return func() {
		close(done)
		shower.Wait()
	}
}
