package sameerr_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/bobbin/bobbin/internal/sameerr"
)

type list []string

func (l list) Error() string { return fmt.Sprint([]string(l)) }

// A holder's type is comparable, so errors.Is panics on one that holds a list.
type holder struct{ error }

func TestAnErrorIsKnownAgain(t *testing.T) {
	errs := []error{io.EOF, errors.New("EOF"), list{"a"}, list{"b"}, holder{list{"a"}}, holder{list{"b"}}, holder{io.EOF}}
	for i, err := range errs {
		wrapped := errors.Join(io.ErrClosedPipe, fmt.Errorf("wrapped: %w", err))
		for j, other := range errs {
			if same, is := sameerr.Key(err) == sameerr.Key(other), sameerr.Is(wrapped, other); same != (i == j) || is != (i == j) {
				t.Errorf("%#v and %#v: the same key %v, Is %v", err, other, same, is)
			}
		}
		if sameerr.Is(nil, err) || sameerr.Key(nil) == sameerr.Key(err) {
			t.Errorf("nil passes for %#v", err)
		}
	}
}

// A matcher says that it is any list that begins with it.
type matcher string

func (m matcher) Error() string { return string(m) }

func (m matcher) Is(target error) bool {
	l, ok := target.(list)
	return ok && l[0] == string(m)
}

func TestIsAsksAnErrorsOwnIsMethod(t *testing.T) {
	err := fmt.Errorf("wrapped: %w", matcher("a"))
	if !sameerr.Is(err, list{"a"}) || sameerr.Is(err, list{"b"}) {
		t.Error("the method's answers were not passed on")
	}
}

func TestEqualValuesAreTheSameError(t *testing.T) {
	a, b := matcher(fmt.Sprint(100)), matcher(fmt.Sprint(100))
	if sameerr.Key(a) != sameerr.Key(b) || !sameerr.Is(a, b) {
		t.Error("they were told apart")
	}
}
