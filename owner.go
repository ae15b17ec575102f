package bobbin

// What pools and scopes have in common.

import (
	"context"
	"errors"
	"time"

	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/internal/lifetime"
	"github.com/bobbin/bobbin/internal/watch"
)

type owner struct {
	lifetime.Owner
	tracer *tracer // nil unless traced

	// Set by init: the scope that members made from its contexts belong to, if any.
	scope *lifetime.Owner
	info  *ScopeInfo
	watch *watch.Watch
}

// init makes o a member of the scope of ctx, or reports false and aborts it.
func (o *owner) init(ctx context.Context, name string, pool lifetime.Pool, last func()) bool {
	if above := ownerOf(ctx); above != nil {
		o.scope, o.info = above.scope, above.info
	}
	o.watch = watchOf(ctx)
	ok := o.Init(ctx, o.scope, name, pool, last)
	if !ok {
		o.Node.Cancel(ErrStopped)
	}
	return ok
}

func (o *owner) shutdown(ctx context.Context) error {
	joined := false
	if o.tracing().hasEdges() {
		defer o.waited(time.Now(), &joined)
	}
	switch self, stuck := o.Shutdown(ctx); {
	case self && stuck:
		return errors.Join(ErrSelfJoin, o.stuck(ctx))
	case self:
		return ErrSelfJoin
	case stuck:
		return o.stuck(ctx)
	}
	joined = true
	report := o.Report()
	loss := cancellation.Summarize(report.Losses...)
	if len(report.CleanupErrs) == 0 {
		return loss
	}
	return errors.Join(append([]error{loss}, report.CleanupErrs...)...)
}
