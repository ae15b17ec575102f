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

func TestSummaryTextCountsItsErrors(t *testing.T) {
	if got, want := cancellation.Summarize(errors.New("a"), errors.New("b")).Error(), "2 errors:\n\ta\n\tb"; got != want {
		t.Errorf("got %q, want %q", got, want)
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

// vagueError has one text, whatever it holds.
type vagueError []any

func (vagueError) Error() string { return "invalid" }

// Comparing each error with all those before it would take minutes.
func TestSummarizeTellsManyUncomparableErrorsApart(t *testing.T) {
	const n = 30_000
	numbers, long := make([]int, n), make(listError, n)
	for name, c := range map[string]struct {
		make func(i int) error
		want int // of two made for each i
	}{
		"numbers":                    {func(i int) error { return vagueError{nil, i} }, n},
		"maps":                       {func(i int) error { return vagueError{map[string]float64{"a": 1, "b": float64(i)}} }, n},
		"structs":                    {func(i int) error { return boxedError{vagueError{[1]string{fmt.Sprint(i)}}} }, n},
		"pointers":                   {func(i int) error { numbers[i] = i; return vagueError{&numbers[i]} }, n},
		"funcs, which equal nothing": {func(int) error { return vagueError{t.Name} }, 2 * n},
		"one long list":              {func(i int) error { return []error{long, errFirst}[i%2] }, 2},
	} {
		errs := make([]error, 2*n)
		for i := range errs {
			errs[i] = c.make(i % n)
		}
		if got := len(unwrapAll(t, cancellation.Summarize(errs...))); got != c.want {
			t.Errorf("%s: %d errors, want %d", name, got, c.want)
		}
	}
}

func TestSummarizeDropsCopiesOfAnUncomparableError(t *testing.T) {
	cyclic := func() error {
		e := make(vagueError, 2)
		e[0], e[1] = e, e
		return e
	}
	for name, newError := range map[string]func() error{
		"strings":  func() error { return listError{"a", "b"} },
		"pointers": func() error { return vagueError{errors.New("a")} },
		"a cycle":  cyclic,
	} {
		if got := len(unwrapAll(t, cancellation.Summarize(newError(), errFirst, newError()))); got != 2 {
			t.Errorf("%s: %d errors, want 2", name, got)
		}
	}
}

func TestSummarizeDropsASummaryOfErrorsThatItHas(t *testing.T) {
	a, b, c := errors.New("a"), errors.New("b"), errors.New("c")
	both := cancellation.Summarize(a, b)
	if got := cancellation.Summarize(both, cancellation.Summarize(b, a), a); got != both { //nolint:errorlint // the very same
		t.Errorf("got %q, want the first summary alone", got)
	}
	nested := cancellation.Summarize(cancellation.Summarize(a, b), c)
	if got := cancellation.Summarize(a, b, c, nested); got.Error() != cancellation.Summarize(a, b, c).Error() {
		t.Errorf("got %q, want each error once", got)
	}
	if got := cancellation.Summarize(both, nested); !errors.Is(got, c) {
		t.Errorf("got %q, which lacks an error of the second summary", got)
	}
}
