package bobbin

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/caller"
	"github.com/bobbin/bobbin/internal/caused"
)

// Test for these with [errors.Is]: they may come wrapped together with a cause.
var (
	// ErrStopped refuses work because a pool or scope is stopping.
	ErrStopped = errors.New("bobbin: stopped")
	// ErrFull refuses a task because the queue is full.
	ErrFull = errors.New("bobbin: queue is full")
	// ErrDropped reports that accepted tasks were dropped before they could run.
	ErrDropped = errors.New("bobbin: task dropped")
	// ErrGoexit reports that a task's goroutine called [runtime.Goexit]. That ends
	// every task on the goroutine, after their groups are cancelled and joined.
	// The pool replaces the worker.
	ErrGoexit = errors.New("bobbin: runtime.Goexit was called")
	// ErrSelfJoin reports that a shutdown or [Pool.Wait] could not wait for the end,
	// because the end waits for its caller.
	ErrSelfJoin = errors.New("bobbin: shutdown from within cannot wait for itself")
)

// stoppedIn is the refusal of a call made with ctx, which may have ended for the same reason.
func stoppedIn(ctx context.Context) error {
	if cause := context.Cause(ctx); cause != nil && cause != ErrStopped { //nolint:errorlint // only that would say nothing more
		return caused.By(ErrStopped, cause)
	}
	return ErrStopped
}

// A CycleError reports a wait that could never have ended.
type CycleError struct {
	Tasks []string // each waits for the next, and the last for the first
}

func cycleError(labels []caller.Label) *CycleError {
	e := new(CycleError)
	for _, label := range labels {
		e.Tasks = append(e.Tasks, label.String())
	}
	return e
}

// Error names the tasks in order, or the first twenty of them.
func (e *CycleError) Error() string {
	const named = 20
	tasks := slices.Clone(e.Tasks[:min(len(e.Tasks), named)])
	if more := len(e.Tasks) - named; more > 0 {
		tasks = append(tasks, fmt.Sprintf("(%d more)", more))
	}
	return "bobbin: cycle of waits: " + strings.Join(append(tasks, tasks[:min(len(tasks), 1)]...), " -> ")
}

// A PanicError is a panic caught in a task. One that passes through nested
// groups is not wrapped again.
type PanicError struct {
	Value any    // what was passed to panic
	Stack []byte // of the goroutine, where it panicked
	Task  string // the task's name
}

// Error gives the task, the value and the stack.
func (e *PanicError) Error() string {
	return fmt.Sprintf("bobbin: panic in %s: %v\n\n%s", e.Task, e.Value, e.Stack)
}

// Unwrap returns Value if that is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// crashError describes a call that did not return, given what recover gave its
// deferred function. The panic is nil after Goexit.
func crashError(recovered any, name string) (*PanicError, error) {
	if recovered == nil {
		return nil, ErrGoexit
	}
	panicked, ok := recovered.(*PanicError)
	if !ok {
		panicked = &PanicError{Value: recovered, Stack: debug.Stack(), Task: name}
	}
	return panicked, panicked
}

// guard calls f and gives done its error, or the error for a panic or Goexit.
// After Goexit, guard does not return.
func guard(name string, f func() error, done func(error)) {
	var err error
	returned := false
	defer func() {
		if !returned {
			_, err = crashError(recover(), name)
		}
		done(err)
	}()
	err = f()
	returned = true
}
