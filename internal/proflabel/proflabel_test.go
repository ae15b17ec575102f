package proflabel_test

import (
	"context"
	"runtime/pprof"
	"testing"

	"github.com/bobbin/bobbin/internal/proflabel"
)

// A relabelled context has the labels of one context, and the other values of another.
type relabelled struct {
	context.Context
	labels context.Context
}

func (c relabelled) Value(key any) any {
	if proflabel.IsKey(key) {
		return c.labels.Value(key)
	}
	return c.Context.Value(key)
}

func TestAContextCanAnswerForLabelsAlone(t *testing.T) {
	type key struct{}
	with := func(value string) context.Context {
		return pprof.WithLabels(context.WithValue(t.Context(), key{}, value), pprof.Labels("from", value))
	}
	ctx := relabelled{with("submitter"), with("worker")}
	if got, _ := pprof.Label(ctx, "from"); got != "worker" {
		t.Errorf("Label = %q, want worker", got)
	}
	pprof.Do(ctx, pprof.Labels("step", "parse"), func(ctx context.Context) {
		if got, _ := pprof.Label(ctx, "from"); got != "worker" {
			t.Errorf("Label inside Do = %q, want worker", got)
		}
	})
	if got := ctx.Value(key{}); got != "submitter" {
		t.Errorf("Value = %v, want submitter", got)
	}
}

func TestOtherKeysAreNotTheKey(t *testing.T) {
	for _, key := range []any{nil, struct{}{}, "labels", []int{1}} {
		if proflabel.IsKey(key) {
			t.Errorf("IsKey(%#v) = true", key)
		}
	}
}
