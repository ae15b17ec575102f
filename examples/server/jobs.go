package main

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin"
)

const (
	stageWorkers = 4
	stageQueue   = 16
)

// jobs does work that outlives its request: one pool renders, the next delivers.
// Both are in one scope, so a drain lets a render hand its job on.
type jobs struct {
	render, deliver *bobbin.Pool
	lastID          atomic.Int64
}

// jobID is the context key of a job's number, by which a drop is reported.
type jobID struct{}

func newJobs(ctx context.Context) (*jobs, error) {
	newStage := func(name string) (*bobbin.Pool, error) {
		return bobbin.NewPool(ctx, bobbin.Config{
			Name: name, Workers: stageWorkers, QueueSize: stageQueue,
			OnDrop: func(ctx context.Context, d bobbin.Dropped) { logEnd(ctx, d.Cause) },
		})
	}
	render, err := newStage("render")
	if err != nil {
		return nil, err
	}
	deliver, err := newStage("deliver")
	return &jobs{render: render, deliver: deliver}, err
}

// add queues a job and returns its number. A task of Go or TryGo keeps the
// values of ctx, but is not cancelled when the request ends.
func (j *jobs) add(ctx context.Context, work time.Duration) (int64, error) {
	id := j.lastID.Add(1)
	name := bobbin.Name(fmt.Sprint("job ", id)) // tells which job is stuck
	deliver := func(ctx context.Context) { logEnd(ctx, simulate(ctx, work/2)) }
	render := func(ctx context.Context) {
		err := simulate(ctx, work/2)
		if err == nil {
			// Go waits for room, so slow delivery slows rendering, whose
			// queue then fills and refuses new jobs.
			err = j.deliver.Go(ctx, deliver, name)
		}
		if err != nil {
			logEnd(ctx, err)
		}
	}
	return id, j.render.TryGo(context.WithValue(ctx, jobID{}, id), render, name)
}

// logEnd is called once for each accepted job. A real service would put a lost
// one back in its store here.
func logEnd(ctx context.Context, err error) {
	if err != nil {
		slog.Warn("job lost", "job", ctx.Value(jobID{}), "cause", err)
		return
	}
	slog.Info("job done", "job", ctx.Value(jobID{}))
}
