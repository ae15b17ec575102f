// Package caused makes errors that are both a condition and its cause.
package caused

import "reflect"

// By returns an error that is both condition and cause. == never panics on it.
func By(condition, cause error) error {
	if reflect.ValueOf(cause).Comparable() && reflect.ValueOf(condition).Comparable() {
		return causedError{condition, cause}
	}
	return &causedError{condition, cause}
}

// Contents returns err in a form in which two that [By] made of the same parts have
// the same contents, so that a summary can list them once. == may panic on that.
func Contents(err error) error {
	if e, ok := err.(*causedError); ok { //nolint:errorlint // a wrapper is an error of its own
		return *e
	}
	return err
}

type causedError struct{ condition, cause error }

func (e causedError) Error() string   { return e.condition.Error() + ": " + e.cause.Error() }
func (e causedError) Unwrap() []error { return []error{e.condition, e.cause} }
