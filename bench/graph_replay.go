package main

// The standard library's import graph, on more workers than the machine may have
// cores. Each step sleeps, in a synctest bubble, for as long as it really took.
// Only a test can make a bubble, so a child process runs as one.

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"testing"
	"testing/synctest"
	"time"
)

const replayEnv = "BENCH_REPLAY"

// A replay is the child's input.
type replay struct {
	Packages []*stdPackage
	Workers  int
	Driver   string
}

var drivers = map[string]driver{"graph": driveGraph, "goroutines": driveGoroutines}

func init() {
	if os.Getenv(replayEnv) != "" {
		testing.Main(func(_, _ string) (bool, error) { return true, nil }, []testing.InternalTest{{Name: "Replay", F: runReplay}}, nil, nil)
	}
}

func runReplay(t *testing.T) {
	var r replay
	check(json.NewDecoder(os.Stdin).Decode(&r))
	synctest.Test(t, func(*testing.T) {
		start := time.Now()
		done := drivers[r.Driver](r.Packages, make(sleeper, r.Workers), r.Workers)
		fmt.Println(done, time.Since(start).Seconds()*1e3)
	})
}

func replayRow(workers int) row {
	var measured []*stdPackage // once, for both contenders
	replayed := func(driver string) func(*trial) {
		return func(t *trial) {
			if measured == nil {
				measured = t.stdPackages()
				driveGoroutines(measured, stopwatch{typeChecker{token.NewFileSet()}}, 1)
			}
			child := exec.Command(self())
			child.Env = append(os.Environ(), replayEnv+"=1")
			child.Stdin, child.Stderr = bytes.NewReader(must(json.Marshal(replay{measured, workers, driver}))), os.Stderr
			t.measure(func() {
				var done int
				if must(fmt.Sscan(string(must(child.Output())), &done, &t.figure)); done == len(measured) {
					t.tick()
				}
			})
		}
	}
	return row{
		name: fmt.Sprintf("std replayed on %d workers", workers), size: 1, metric: reported("ms"), target: faster(0.97),
		bobbin: replayed("graph"), peers: []contender{{name: goroutinesPeer, run: replayed("goroutines")}},
	}
}

// A stopwatch notes in each package what its steps took.
type stopwatch struct{ compiler }

func (s stopwatch) parse(p *stdPackage) []*ast.File {
	defer since(time.Now(), &p.Parsing)
	return s.compiler.parse(p)
}

func (s stopwatch) check(p *stdPackage, files []*ast.File, imports []*types.Package) *types.Package {
	defer since(time.Now(), &p.Checking)
	return s.compiler.check(p, files, imports)
}

func since(start time.Time, took *time.Duration) { *took = time.Since(start) }

// A sleeper takes the time that a stopwatch noted, on one of its cores. So a driver
// gains nothing by running more steps at once than it was told to.
type sleeper chan struct{}

func (cores sleeper) parse(p *stdPackage) []*ast.File {
	cores.sleep(p.Parsing)
	return nil
}

func (cores sleeper) check(p *stdPackage, _ []*ast.File, _ []*types.Package) *types.Package {
	cores.sleep(p.Checking)
	return nil
}

func (cores sleeper) sleep(d time.Duration) {
	cores <- struct{}{}
	time.Sleep(d)
	<-cores
}
