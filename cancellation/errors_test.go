package cancellation_test

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/bobbin/bobbin/cancellation"
)

func TestDerivedMarksAnErrorAndStillUnwraps(t *testing.T) {
	base := &fs.PathError{Op: "open", Path: "x", Err: errFirst}
	derived := cancellation.Derived(base)
	if cancellation.IsDerived(base) || cancellation.IsDerived(nil) {
		t.Error("an unmarked error counts as derived")
	}
	for _, err := range []error{derived, cancellation.Derived(derived), fmt.Errorf("step: %w", derived)} {
		var pathErr *fs.PathError
		if !cancellation.IsDerived(err) || !errors.Is(err, errFirst) || !errors.As(err, &pathErr) {
			t.Errorf("%v lost its mark or its chain", err)
		}
		if !strings.Contains(err.Error(), base.Error()) {
			t.Errorf("%q lost its text", err)
		}
	}
	if err := cancellation.Derived(nil); err != nil {
		t.Errorf("Derived(nil) = %v", err)
	}
}

func TestSummarizeReturnsOneErrorUnchanged(t *testing.T) {
	derived, other := cancellation.Derived(errSecond), cancellation.Derived(errThird)
	for _, tc := range []struct {
		name string
		errs []error
		want error
	}{
		{"nothing", nil, nil},
		{"nils", []error{nil, nil}, nil},
		{"one root", []error{nil, errFirst, nil}, errFirst},
		{"repeats", []error{errFirst, errFirst, errFirst}, errFirst},
		{"root among derived", []error{derived, errFirst, fmt.Errorf("step: %w", other)}, errFirst},
		{"only derived", []error{nil, derived, other}, derived},
	} {
		if got := cancellation.Summarize(tc.errs...); got != tc.want {
			t.Errorf("%s: got %v, want %v", tc.name, got, tc.want)
		}
	}
}

func unwrapAll(t *testing.T, err error) []error {
	t.Helper()
	multi, ok := err.(interface{ Unwrap() []error })
	if !ok {
		t.Fatalf("%v does not unwrap to a list", err)
	}
	return multi.Unwrap()
}

func TestSummarizeJoinsSeveralRootsInOrder(t *testing.T) {
	errs := []error{errSecond, nil, cancellation.Derived(errThird), errFirst, errSecond}
	given := slices.Clone(errs)
	err := cancellation.Summarize(errs...)
	if !slices.Equal(errs, given) {
		t.Errorf("Summarize changed its argument to %v", errs)
	}
	clear(errs)
	if got := unwrapAll(t, err); !slices.Equal(got, []error{errSecond, errFirst}) {
		t.Errorf("unwraps to %v", got)
	}
	if text := err.Error(); !strings.Contains(text, "first") || !strings.Contains(text, "second") || strings.Contains(text, "third") {
		t.Errorf("text is %q", text)
	}
	if cancellation.IsDerived(err) {
		t.Error("a summary of roots counts as derived")
	}
}

func TestSummaryTextIsCapped(t *testing.T) {
	many := make([]error, 20_000)
	for i := range many {
		many[i] = fmt.Errorf("failure %d", i)
	}
	long := []error{errors.New(strings.Repeat("é", 100_000)), errors.New("x" + strings.Repeat("世", 100_000))}
	for _, errs := range [][]error{many, long, {long[1], long[0]}} {
		err := cancellation.Summarize(errs...)
		if text := err.Error(); len(text) > 16<<10 || !utf8.ValidString(text) {
			t.Errorf("the text has %d bytes; valid UTF-8: %v", len(text), utf8.ValidString(text))
		}
		if got := unwrapAll(t, err); !slices.Equal(got, errs) {
			t.Errorf("unwraps to %d errors, want all %d", len(got), len(errs))
		}
	}
}

type listError []string

func (e listError) Error() string { return strings.Join(e, ",") }

// boxedError is of a comparable type, yet == on it can panic.
type boxedError struct{ error }

func TestSummarizeTakesUncomparableErrors(t *testing.T) {
	errs := []error{listError{"a"}, listError{"b"}, boxedError{listError{"c"}}, boxedError{listError{"d"}}}
	if got := unwrapAll(t, cancellation.Summarize(errs...)); len(got) != len(errs) {
		t.Errorf("unwraps to %v", got)
	}
}
