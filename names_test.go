package bobbin_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bobbin/bobbin"
)

func TestWorkersAreNamedForTheirScopesAndPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, _ := newScope(t, bg, "compile")
		ctx, _ = newScope(t, ctx, "parse")
		cfg := bobbin.Config{Name: "io", Workers: 3}
		first := newPool(t, ctx, cfg)
		names := make([]string, 3)
		onEachWorker(t, first, 3, func(ctx context.Context, i int) {
			w, _ := bobbin.WorkerOf(ctx)
			names[i] = w.Name
		})
		slices.Sort(names)
		wantEqual(t, "workers", strings.Join(names, " "), "compile-parse-io-1 compile-parse-io-2 compile-parse-io-3")

		seen := map[string]bool{"compile-parse-io": true}
		for range 3 {
			name := newPool(t, ctx, cfg).Stats().Name
			wantEqual(t, name+" is taken", seen[name], false)
			seen[name] = true
		}
		wantErr(t, first.Close(), nil)
		wantEqual(t, "name once it is free again", newPool(t, ctx, cfg).Stats().Name, "compile-parse-io")
	})
}

func TestWorkersCarryOnlyTheirOwnProfileLabels(t *testing.T) {
	pprof.Do(bg, pprof.Labels("request", "starter"), func(ctx context.Context) {
		p := newPool(t, ctx, bobbin.Config{Name: "labelled", Workers: 1})
		var profile strings.Builder
		wantErr(t, await(submit(ctx, p, func(context.Context) error { return pprof.Lookup("goroutine").WriteTo(&profile, 1) })), nil)
		wantText(t, profile.String(), `# labels: {"pool":"labelled", "worker":"labelled-1"}`)
	})
}

func TestWorkerKeepsItsLabelsAfterATaskSetsItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, bg, bobbin.Config{Name: "labelled", Workers: 1})
		err := p.Go(pprof.WithLabels(bg, pprof.Labels("request", "first")), func(ctx context.Context) {
			pprof.Do(ctx, pprof.Labels("step", "parse"), nop)
		})
		wantErr(t, err, nil)
		synctest.Wait()
		var dump bytes.Buffer
		mustGo(t, p, func(context.Context) { _ = pprof.Lookup("goroutine").WriteTo(&dump, 1) })
		if err := p.Close(); err != nil {
			t.Error(err)
		}
		own, foreign := strings.Contains(dump.String(), `"labelled-1"`), strings.Contains(dump.String(), `"request"`)
		if !own || foreign {
			t.Errorf("the worker has its own labels: %t; an earlier submitter's: %t", own, foreign)
		}
	})
}

// ownLabels returns the profile labels of the calling goroutine, as a profile prints them.
func ownLabels() string {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1)
	for record := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(record, "ownLabels") {
			_, labels, _ := strings.Cut(record, "# labels: ")
			labels, _, _ = strings.Cut(labels, "\n")
			return labels
		}
	}
	return ""
}

const firstWorkersLabels = `{"pool":"labelled", "worker":"labelled-1"}`

func TestGoTaskAddsItsLabelsToItsWorkers(t *testing.T) {
	for name, ctx := range map[string]context.Context{
		"background": bg,
		"with value": context.WithValue(t.Context(), ctxKey{}, 1),
		"labelled":   pprof.WithLabels(bg, pprof.Labels("request", "first")),
	} {
		t.Run(name, func(t *testing.T) {
			p := newPool(t, bg, bobbin.Config{Name: "labelled", Workers: 1})
			own := []string{`"pool":"labelled"`, `"worker":"labelled-1"`}
			for range 2 {
				wantErr(t, p.Go(ctx, func(ctx context.Context) {
					pprof.Do(ctx, pprof.Labels("step", "parse"), func(context.Context) {
						wantText(t, ownLabels(), append(own, `"step":"parse"`)...)
					})
					wantText(t, ownLabels(), own...)
				}), nil)
			}
			inTask(t, p, func(context.Context) { wantEqual(t, "labels in the next task", ownLabels(), firstWorkersLabels) })
		})
	}
}

func TestWorkerKeepsItsLabelsAfterAnAttachedTaskSetsItsOwn(t *testing.T) {
	label := func(ctx context.Context) error { pprof.Do(ctx, pprof.Labels("step", "parse"), nop); return nil }
	check := func(context.Context) error { wantEqual(t, "labels", ownLabels(), firstWorkersLabels); return nil }
	ctx := pprof.WithLabels(bg, pprof.Labels("request", "first"))
	p := newPool(t, bg, bobbin.Config{Name: "labelled", Workers: 1})
	submit(ctx, p, label)
	wantErr(t, await(submit(ctx, p, check)), nil)
	attempts := 0
	wantErr(t, await(submit(ctx, p, func(ctx context.Context) error {
		if attempts++; attempts == 1 {
			return errors.Join(label(ctx), errBoom)
		}
		return check(ctx)
	}, retryAfter(0, 2))), nil)
	wantErr(t, p.Group(ctx, running(label, check)), nil)
	inTask(t, p, func(context.Context) { wantErr(t, p.Group(ctx, running(label, check)), nil) })
}

func TestTaskThatItsCallerRunsLeavesTheCallersLabels(t *testing.T) {
	p := newPool(t, bg, runOnCaller)
	occupy(t, p, 1)
	pprof.Do(bg, pprof.Labels("request", "first"), func(ctx context.Context) {
		wantErr(t, p.Go(ctx, func(ctx context.Context) { pprof.Do(ctx, pprof.Labels("step", "parse"), nop) }), nil)
		wantEqual(t, "labels", ownLabels(), `{"request":"first"}`)
	})
}

func TestFirstTaskHasItsWorkersLabelsWhateverWorkerInitSet(t *testing.T) {
	p := newPool(t, bg, bobbin.Config{Name: "labelled", Workers: 1, WorkerInit: func(context.Context) (any, func() error, error) {
		pprof.Do(bg, pprof.Labels("step", "connect"), nop)
		return nil, nil, nil
	}})
	inTask(t, p, func(context.Context) { wantEqual(t, "labels", ownLabels(), firstWorkersLabels) })
}

func TestTasksOfARunGroupHaveTheLabelsThatItsBodySet(t *testing.T) {
	const tasks = 4
	var started sync.WaitGroup
	var reading sync.Mutex // ownLabels cannot tell two of its callers apart
	started.Add(tasks)
	task := func(context.Context) error {
		started.Done()
		started.Wait()
		reading.Lock()
		defer reading.Unlock()
		wantText(t, ownLabels(), `"step":"fetch"`)
		return nil
	}
	wantErr(t, bobbin.RunGroup(bg, func(ctx context.Context, g *bobbin.Group) error {
		pprof.Do(ctx, pprof.Labels("step", "fetch"), func(context.Context) {
			for range tasks {
				g.Go(task)
			}
		})
		return nil
	}), nil)
}

func TestQueuedTasksKeepTheirNamesWhenTheirGroupGetsATaskWithAPlan(t *testing.T) {
	for _, names := range [][]string{{"fetch", "fetch"}, {"fetch", "parse"}} {
		for _, failing := range []int{0, 1} {
			bubble(t, fmt.Sprint(names, failing), func(t *testing.T) {
				p := poolOf(t, 1)
				release := occupy(t, p, 1)
				got := recovered(func() {
					_ = p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
						defer release()
						for i, name := range names {
							g.Go(func(context.Context) error {
								if i == failing {
									panic("bad input")
								}
								return nil
							}, bobbin.Name(name))
						}
						g.Go(succeed, bobbin.Delay(time.Second))
						return nil
					})
				})
				wantEqual(t, "the task that panicked", wantPanicError(t, got, "bad input"), names[failing])
			})
		}
	}
}
