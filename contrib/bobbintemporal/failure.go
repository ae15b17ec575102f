package bobbintemporal

// The SDK sends the text of an error and of each of its causes. If that is not UTF-8,
// or is too much for one request, the server hears nothing and takes the worker for dead.

import (
	"errors"
	"reflect"
	"strings"
	"unicode/utf8"

	"go.temporal.io/sdk/temporal"
)

const (
	maxFailure = 1 << 20  // bytes of text in an error that is sent as it is
	maxText    = 16 << 10 // bytes that are kept of each text of any other
	maxCauses  = 16
)

// sendable returns err, or if the SDK cannot send that, a likeness with at most so
// many causes mended.
func sendable(err error, causes int) error {
	if canSend(err) {
		return err
	}
	text, kind := err.Error(), typeName(err)
	var opts temporal.ApplicationErrorOptions
	if app, ok := err.(*temporal.ApplicationError); ok { // the SDK converts link by link
		text, kind = app.Message(), app.Type()
		opts.NonRetryable, opts.NextRetryDelay, opts.Category = app.NonRetryable(), app.NextRetryDelay(), app.Category()
	}
	if causes > 0 {
		opts.Cause = sendable(errors.Unwrap(err), causes-1)
	}
	return temporal.NewApplicationErrorWithOptions(mend(text), mend(kind), opts)
}

func canSend(err error) bool {
	for size := 0; err != nil; err = errors.Unwrap(err) {
		text := err.Error()
		if app, ok := err.(*temporal.ApplicationError); ok { // its Error repeats its cause, which is sent only once
			text = app.Message() + app.Type()
		}
		if size += len(text); size > maxFailure || !utf8.ValidString(text) {
			return false
		}
	}
	return true
}

func mend(text string) string {
	if len(text) > maxText {
		text = text[:maxText] + "..."
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// typeName is the SDK's name for err's type, by which it knows a panic, and a retry
// policy an error that is not to be retried.
func typeName(err error) string {
	t := reflect.TypeOf(err)
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Name() == "errorString" {
		return ""
	}
	return t.Name()
}
