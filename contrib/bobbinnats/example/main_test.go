package main

import (
	"strings"
	"testing"

	"github.com/bobbin/bobbin/contrib/internal/fleet"
	"github.com/bobbin/bobbin/internal/testenv"
)

func TestMain(m *testing.M) {
	fleet.Serve(serve)
	m.Run()
}

func TestDrawsThePictureOnWorkerProcesses(t *testing.T) {
	testenv.SkipUnderRace(t)
	var out strings.Builder
	if err := run(&out); err != nil {
		t.Fatal(err)
	}
	rows, painters := 0, map[string]bool{}
	for line := range strings.Lines(out.String()) {
		drawn, painter, _ := strings.Cut(line, "  process ")
		if drawn != drawRow(rows) {
			t.Errorf("row %d is wrong", rows)
		}
		rows++
		painters[painter] = true
	}
	if rows != height || len(painters) < 2 || t.Failed() {
		t.Errorf("the example printed:\n%s", &out)
	}
}
