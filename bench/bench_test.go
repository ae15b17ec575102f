package main

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, "-child") || slices.Contains(os.Args, "-list") {
		main()
		return
	}
	m.Run()
}

func TestRowIsMeasuredInAProcessOfItsOwn(t *testing.T) {
	m, err := runIsolated("Cancellation/cancelling 10,000 callbacks")
	if err != nil || m.Ours <= 0 || len(m.Theirs) != 1 || m.Theirs[0] <= 0 {
		t.Errorf("got %+v, %v; want a figure for bobbin and one for its peer", m, err)
	}
}

func TestRowIsComparedWithAnotherBuild(t *testing.T) {
	const name = "Memory/unused pool, default queue"
	res, err := compareRow(name, row{maxRounds: 1}, self())
	if err != nil || res.Ours <= 0 || len(res.Theirs) != 1 || res.Theirs[0] <= 0 || res.target.met == nil {
		t.Errorf("got %+v, %v; want a figure for each build, and a target", res.medians, err)
	}
	if _, err := compareRow(name, row{}, filepath.Join(t.TempDir(), "missing")); err == nil {
		t.Error("a build that is not there gave no error")
	}
}

func TestEveryContenderFinishesItsWorkOnTheClock(t *testing.T) {
	for _, tab := range tables {
		for _, r := range tab.rows {
			for _, c := range r.contenders() {
				t.Run(tab.fullName(r)+"/"+c.name, func(t *testing.T) {
					tr := &trial{n: cmp.Or(r.testSize, min(r.size, testSizeDefault)), busy: r.busy, checking: true}
					c.run(tr)
					if tr.finished != int64(tr.n) {
						t.Errorf("%d operations were over when the clock stopped, want %d", tr.finished, tr.n)
					}
				})
			}
		}
	}
}

func TestRowIsJudgedAgainstTheBestPeerThatCounts(t *testing.T) {
	figures := func(f ...float64) func(*trial) {
		return func(t *trial) {
			t.report(f[0])
			f = f[1:]
		}
	}
	r := row{
		name:   "work",
		metric: reported("ns"),
		bobbin: figures(900, 50, 40),
		peers: []contender{
			{name: "slow", run: figures(300, 300, 300)},
			{name: "fast", run: figures(1, 100, 110)},
			{name: "other", run: figures(5, 5, 5), aside: true},
		},
	}
	res := result{r, runRow(r, 3)}
	const figuresText = "| work | 50.0 ns | slow 300, **fast 100**, (other 5.00) | 2.00× | "
	for want, goal := range map[string]target{
		"≥ 2× | met |":                     faster(2),
		"≥ 2.1× | MISSED |":                faster(2.1),
		"≥ 2.00× (cost ≤ 0.5×) | met |":    within(0.5),
		"≥ 2.50× (cost ≤ 0.4×) | MISSED |": within(0.4),
		"≤ 50 | met |":                     atMost(50),
		"≤ 49 | MISSED |":                  atMost(49),
		" |  |":                            {},
		"≤ 0 more | met |":                 atMostMore(0),
		"≤ -51 more | MISSED |":            atMostMore(-51),
		"≤ 1 | MISSED |":                   allocations(1),
	} {
		if got := res.line(goal, "MISSED"); got != figuresText+want {
			t.Errorf("got  %s\nwant %s", got, figuresText+want)
		}
	}
}

func TestSlowRowsGetFewerRounds(t *testing.T) {
	for asked, want := range map[int]int{2: 2, 7: 3} {
		ran := 0
		runRow(row{size: 1, bobbin: func(*trial) { ran++ }}.tenfold(), asked)
		if ran != want {
			t.Errorf("%d rounds of the %d asked for, want %d", ran, asked, want)
		}
	}
}
