package bobbin_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

func TestZeroConfigHasTheDocumentedDefaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{})
		wantEqual(t, "Stats", p.Stats(), bobbin.Stats{Name: "pool", MaxWorkers: runtime.GOMAXPROCS(0), QueueSize: 4096})
		inTask(t, p, nop)
		pass(5*time.Second - 1)
		wantEqual(t, "workers just before the timeout", min(p.Stats().Workers, 1), 1)
		pass(1)
		wantEqual(t, "workers at the timeout", p.Stats().Workers, 0)
	})
}

func TestBadConfigIsRefusedByName(t *testing.T) {
	slots := newSlotBudget(t, 1)
	for field, configs := range map[string][]bobbin.Config{
		"Workers":     {{Workers: -1}},
		"MinWorkers":  {{MinWorkers: -1}, {Workers: 2, MinWorkers: 3}, {MinWorkers: runtime.GOMAXPROCS(0) + 1}, {Workers: bobbin.Unlimited, MinWorkers: bobbin.Unlimited}},
		"IdleTimeout": {{IdleTimeout: -1}},
		"QueueSize":   {{QueueSize: -2}, {Workers: bobbin.Unlimited, QueueSize: 1}, {Workers: bobbin.Unlimited, QueueSize: bobbin.NoQueue}},
		"WhenFull":    {{WhenFull: 99}, {WhenFull: bobbin.DropOldest, QueueSize: bobbin.NoQueue}, {Workers: bobbin.Unlimited, WhenFull: bobbin.Reject}},
		"Slots":       {{Workers: bobbin.Unlimited, Slots: slots}, {WhenFull: bobbin.CallerRuns, Slots: slots}},
		"Thread":      {{WhenFull: bobbin.CallerRuns, Thread: &bobbin.ThreadConfig{}}},
		"WorkerInit":  {{WhenFull: bobbin.CallerRuns, WorkerInit: new(initLedger).init}},

		"Thread.Priority": {{Thread: &bobbin.ThreadConfig{Priority: -1}}, {Thread: &bobbin.ThreadConfig{Priority: bobbin.PriorityHigh + 1}}},
		"Thread.CPUs":     {{Thread: &bobbin.ThreadConfig{CPUs: []int{0, -1}}}},
	} {
		for _, cfg := range configs {
			if p, err := bobbin.NewPool(bg, cfg); p != nil || !strings.Contains(fmt.Sprint(err), field) {
				t.Errorf("%+v: got %v, want an error that names %s", cfg, err, field)
			}
		}
	}
}

func TestMisusePanicsInTheCaller(t *testing.T) {
	p := poolOf(t, 1)
	_, scope := newScope(t, bg, "app")
	for name, misuse := range map[string]func(){
		"Go":       func() { _ = p.Go(bg, nil) },
		"TryGo":    func() { _ = p.TryGo(bg, nil) },
		"Submit":   func() { bobbin.Submit[int](bg, p, nil) },
		"Group.Go": func() { _ = p.Group(bg, running(nil)) },
		"Limit":    func() { bobbin.Limit(0) },
		"Defer":    func() { scope.Defer(nil) },

		"Group on nil": func() { _ = (*bobbin.Pool)(nil).Group(bg, running()) },
		"Group":        func() { _ = p.Group(bg, nil) },
		"RunGroup":     func() { _ = bobbin.RunGroup(bg, nil) },
		"RunScope":     func() { _ = bobbin.RunScope(bg, "app", nil) },
		"WithTrace":    func() { bobbin.WithTrace(bg, nil) },
	} {
		if got := recovered(misuse); !strings.HasPrefix(fmt.Sprint(got), "bobbin: ") {
			t.Errorf("%s: got the panic %v, want one of bobbin's", name, got)
		}
	}
	wantEqual(t, "Accepted", p.Stats().Accepted, 0)
}
