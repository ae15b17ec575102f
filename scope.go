package bobbin

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/bobbin/bobbin/internal/watch"
)

// A Scope is a named owner of pools and of other scopes: an application, a
// compiler phase, a test. Cancellation runs down it, and joins run up it. Its
// methods are safe for concurrent use.
//
// A pool or scope made from a scope's context belongs to that scope, and so
// does one made from the context of a task of its pools. Members are forgotten
// once they have ended. Two live pools of one name in one scope are told apart
// as "io" and "io#2".
type Scope struct {
	owner owner
}

// NewScope makes a scope, and the context from which to make its members. An
// empty name means "scope". The end of ctx aborts the scope. If ctx belongs to
// a scope that is stopping, and the caller is not a task below that one, the new
// scope is born aborted.
func NewScope(ctx context.Context, name string) (context.Context, *Scope) {
	s := newScope(ctx, name, nil)
	return (*scopeContext)(s), s
}

// newScope makes a scope whose cleanups wait until body, unless nil, is closed.
func newScope(ctx context.Context, name string, body chan struct{}) *Scope {
	s, tracer, info := new(Scope), newTracer(tracesOf(ctx)), new(ScopeInfo)
	o := &s.owner
	o.tracer = tracer
	last := func() {
		o.watch.Remove(&o.Owner)
		notify(tracer, info, func(t *Trace) func(*ScopeInfo) { return t.ScopeEnd })
	}
	if o.init(ctx, cmp.Or(name, "scope"), nil, last) {
		info.Parent = o.info
	}
	info.Name, o.scope, o.info = o.Name, &o.Owner, info
	o.watch.Add(watch.Member{Owner: &o.Owner, Info: info})
	o.Start(func() {
		o.Hook(func() { notify(tracer, info, func(t *Trace) func(*ScopeInfo) { return t.ScopeStart }) })
		o.DelayCleanups(body)
	})
	return s
}

// RunScope calls body with a new scope. If body returns nil, the scope drains.
// If body fails or panics, the scope aborts. Either way RunScope joins it, and
// no cleanup starts before body has returned.
//
// It returns the error of body, or else that of [Scope.Close]. If body failed,
// the errors of cleanups are logged.
func RunScope(ctx context.Context, name string, body func(ctx context.Context, s *Scope) error) (err error) {
	if body == nil {
		panic("bobbin: nil body")
	}
	bodyDone := make(chan struct{})
	s := newScope(ctx, name, bodyDone)
	returned := false
	defer func() {
		if !returned {
			recovered := recover()
			if recovered != nil {
				defer panic(recovered)
			}
			_, err = crashError(recovered, "the body of scope "+s.owner.Name)
		}
		defer func() { err = s.conclude(bodyDone, err) }()
		if err != nil {
			s.Abort(err)
		}
	}()
	s.owner.Hook(func() { err = body((*scopeContext)(s), s) })
	returned = true
	return err
}

// conclude joins the scope of a RunScope whose body has ended with bodyErr.
func (s *Scope) conclude(bodyDone chan struct{}, bodyErr error) error {
	s.Stop()
	close(bodyDone)
	if err := s.Close(); bodyErr == nil {
		return err
	}
	s.logCleanup(errors.Join(s.owner.Report().CleanupErrs...))
	return bodyErr
}

// Defer adds a cleanup, to run once the scope's workers have exited. Cleanups
// run once each: those of member scopes before their parent's, and newest first.
// Their errors, and panics, come back from [Scope.Shutdown].
//
// Each runs on a goroutine of its own, outside any task, even if a task closes the
// scope. So a draining pool refuses its submits, and it must not close that task's pool.
//
// If the scope's cleanups have already begun, Defer runs cleanup at once, and
// logs its error.
func (s *Scope) Defer(cleanup func() error) {
	if cleanup == nil {
		panic("bobbin: nil cleanup")
	}
	guarded := func() error {
		result := make(chan error, 1)
		// On a goroutine of its own, so that Goexit costs no other cleanup.
		go s.owner.Hook(func() { guard("a cleanup of scope "+s.owner.Name, cleanup, func(err error) { result <- err }) })
		return <-result
	}
	if !s.owner.Defer(guarded) {
		s.logCleanup(cleanup())
	}
}

func (s *Scope) logCleanup(err error) {
	if err != nil {
		(*Pool)(nil).logError((*scopeContext)(s), "cleanup failed", "scope", s.owner.Name, "error", err)
	}
}

// Stats describes every live pool below the scope.
func (s *Scope) Stats() []Stats {
	pools := s.owner.Pools()
	stats := make([]Stats, len(pools))
	for i, p := range pools {
		stats[i] = (*Pool)(p.(*poolLife)).Stats()
	}
	return stats
}

// Stop starts to drain the scope as one, and waits for nothing. From now on its
// pools take work, and it takes members, only from tasks below it, so a pipeline
// loses nothing. A task of a group counts as the group's opener does. Where
// several owners have been stopped, the caller must be below each.
//
// When all is quiet, every worker is told to exit and then all are joined. Then
// the cleanups run, and then the scope's context ends.
func (s *Scope) Stop() { s.owner.Stop() }

// Abort ends the scope's context at once, with cause, and aborts every pool
// below it as [Pool.Abort] does. Cleanups still wait for the workers.
func (s *Scope) Abort(cause error) { s.owner.Abort(cause) }

// Shutdown stops the scope and joins it, with all that [Pool.Shutdown] says of a
// pool. Its result covers the scope's cleanups, and what an abort cost any
// member, past or present, whose own Shutdown has not reported that. From the
// body of [RunScope] it returns [ErrSelfJoin] at once.
func (s *Scope) Shutdown(ctx context.Context) error { return s.owner.shutdown(ctx) }

// Close is [Scope.Shutdown] with no deadline.
func (s *Scope) Close() error { return s.Shutdown(context.Background()) }

// Done returns a channel that is closed once the scope's workers have exited,
// its cleanups have run and its context has ended.
func (s *Scope) Done() <-chan struct{} { return s.owner.Done() }

// A scopeContext is a scope, seen as a context.
type scopeContext Scope

func (c *scopeContext) Deadline() (time.Time, bool) { return c.owner.Node.Deadline() }
func (c *scopeContext) Done() <-chan struct{}       { return c.owner.Node.Done() }
func (c *scopeContext) Err() error                  { return c.owner.Node.Err() }
func (c *scopeContext) String() string              { return "bobbin.Scope(" + c.owner.Name + ")" }

func (c *scopeContext) Value(key any) any {
	switch key {
	case ownerKey{}:
		return &c.owner
	case phaseKey{}:
		return c.owner.info
	}
	return c.owner.Node.Value(key)
}
