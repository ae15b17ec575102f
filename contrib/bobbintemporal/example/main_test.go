package main

import (
	"strings"
	"testing"

	"github.com/bobbin/bobbin/contrib/bobbintemporal/internal/devserver"
	"github.com/bobbin/bobbin/contrib/internal/fleet"
	"github.com/bobbin/bobbin/internal/testenv"
)

func TestMain(m *testing.M) {
	fleet.Serve(serve)
	m.Run()
}

func TestCountsThePrimesOnWorkerProcesses(t *testing.T) {
	testenv.Program(t, devserver.Program)
	testenv.SkipUnderRace(t)
	var out strings.Builder
	if err := run(&out, 10_000_000); err != nil {
		t.Fatal(err)
	}
	if got := out.String(); !strings.HasSuffix(got, "\n664579 primes below 10000000\n") || strings.Count(got, "process") < 2 {
		t.Errorf("the example printed:\n%s", got)
	}
}
