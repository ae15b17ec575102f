// Package sameerr recognises an error that has been passed on, even if it is of a
// type such as a slice, which == cannot compare and [errors.Is] never matches.
package sameerr

import (
	"errors"
	"reflect"
	"slices"
	"unsafe"
)

// identity is the two words of an interface, which each copy of that has too.
type identity [2]unsafe.Pointer

// Key returns a value that is equal for err and its copies, and on which == cannot panic.
func Key(err error) any {
	if err == nil || reflect.ValueOf(err).Comparable() {
		return err
	}
	return identityOf(err)
}

func identityOf(err error) identity { return *(*identity)(unsafe.Pointer(&err)) }

// Is is [errors.Is] for a target of any type.
func Is(err, target error) bool {
	if target == nil || reflect.ValueOf(target).Comparable() {
		return errors.Is(err, target)
	}
	if matcher, ok := err.(interface{ Is(error) bool }); identityOf(err) == identityOf(target) || ok && matcher.Is(target) {
		return true
	}
	return slices.ContainsFunc(Unwrap(err), func(inner error) bool { return Is(inner, target) })
}

// Unwrap returns the errors that err wraps directly.
func Unwrap(err error) []error {
	switch err := err.(type) { //nolint:errorlint // this is the unwrapping
	case interface{ Unwrap() []error }:
		return err.Unwrap()
	case interface{ Unwrap() error }:
		if inner := err.Unwrap(); inner != nil {
			return []error{inner}
		}
	}
	return nil
}
