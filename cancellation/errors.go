package cancellation

import (
	"fmt"
	"slices"
	"strings"
)

// Derived marks err as the consequence of another failure, so that [Summarize]
// can hide it. The result has err's text and unwraps to it. Derived(nil) is nil.
func Derived(err error) error {
	if err == nil || IsDerived(err) {
		return err
	}
	return derivedError{err}
}

type derivedError struct{ error }

func (e derivedError) Unwrap() error { return e.error }

// IsDerived reports whether err is or wraps an error marked by [Derived]. An
// error that joins several is derived only if all of them are.
func IsDerived(err error) bool {
	for {
		switch e := err.(type) { //nolint:errorlint // this is the unwrapping
		case derivedError:
			return true
		case interface{ Unwrap() error }:
			err = e.Unwrap()
		case interface{ Unwrap() []error }:
			parts := e.Unwrap()
			return len(parts) > 0 && !slices.ContainsFunc(parts, isRoot)
		default:
			return false
		}
	}
}

func isRoot(err error) bool { return err != nil && !IsDerived(err) }

// Summarize reduces errs to those that matter. It drops nils and repeats of one
// error value, and hides derived errors if there is a root error; if there is
// none, it returns the first derived one. A single root comes back unchanged.
// Several come back as one error that unwraps to all of them, in order, and
// whose text quotes the start of the first eight.
//
// An earlier result of Summarize is a repeat too, if it is short and all its errors are.
// Errors that == cannot compare, such as slices, are repeats if their contents
// are equal, though a repeat can be missed among different ones that print alike.
// The time taken is linear in the number of errors, of any type.
func Summarize(errs ...error) error {
	var (
		roots   []error
		derived error
		seen    errorSet
	)
	for _, err := range errs {
		switch {
		case isRoot(err):
			if budget := summaryBudget; seen.addWithParts(err, &budget) {
				roots = append(roots, err)
			}
		case derived == nil:
			derived = err
		}
	}
	switch len(roots) {
	case 0:
		return derived
	case 1:
		return roots[0]
	}
	return &summaryError{roots}
}

const (
	quotedErrors = 8
	quotedBytes  = 256
)

type summaryError struct{ roots []error }

func (e *summaryError) Unwrap() []error { return e.roots }

func (e *summaryError) Error() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%d errors:", len(e.roots))
	for _, err := range e.roots[:min(len(e.roots), quotedErrors)] {
		text := err.Error()
		if len(text) > quotedBytes {
			text = strings.ToValidUTF8(text[:quotedBytes], "") + "…"
		}
		b.WriteString("\n\t" + text)
	}
	if more := len(e.roots) - quotedErrors; more > 0 {
		fmt.Fprintf(&b, "\n\tand %d more", more)
	}
	return b.String()
}
