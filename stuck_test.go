package bobbin_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/bobbin/bobbin"
)

func hangOnPurpose(context.Context) { time.Sleep(time.Hour) }

func TestShutdownNamesStuckTasksAndGoesOnDraining(t *testing.T) {
	eachOwner(t, func(t *testing.T, open poolMaker) {
		p := open(bg, bobbin.Config{Workers: 2})
		var j journal
		mustGo(t, p.Pool, hangOnPurpose)
		mustGo(t, p.Pool, hangOnPurpose, bobbin.Name("upload"))
		mustGo(t, p.Pool, j.task("queued"))
		ctx, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		err := p.owner.Shutdown(ctx)
		wantErr(t, err, context.DeadlineExceeded)
		stuck, ok := errors.AsType[*bobbin.StuckError](err)
		if !ok || len(stuck.Tasks) != 2 {
			t.Fatalf("got %v, want two stuck tasks", err)
		}
		wantText(t, stuck.Tasks[0].Task+stuck.Tasks[1].Task, "upload", "hangOnPurpose")
		wantText(t, stuck.Tasks[0].Worker+stuck.Tasks[1].Worker, p.Stats().Name+"-1", p.Stats().Name+"-2")
		for _, task := range stuck.Tasks {
			wantText(t, task.Stack, "hangOnPurpose", "time.Sleep")
			wantText(t, err.Error(), task.Task)
		}
		wantErr(t, p.owner.Shutdown(bg), nil)
		j.want(t, "queued")
		wantErr(t, p.owner.Shutdown(ctx), nil)
	})
}
