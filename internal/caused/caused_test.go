package caused_test

import (
	"errors"
	"io"
	"reflect"
	"testing"

	"github.com/bobbin/bobbin/internal/caused"
)

type sliceError []int

func (sliceError) Error() string { return "slice" }

func TestErrorIsItselfAndBothItsParts(t *testing.T) {
	for _, cause := range []error{io.ErrClosedPipe, sliceError{1}} {
		a, b := caused.By(io.EOF, cause), caused.By(io.EOF, cause)
		if !errors.Is(a, a) || !errors.Is(a, io.EOF) || a.Error() != "EOF: "+cause.Error() {
			t.Errorf("By(EOF, %v) = %v", cause, a)
		}
		if _, uncomparable := errors.AsType[sliceError](a); errors.Is(a, b) == uncomparable {
			t.Errorf("with the cause %v, two errors are equal: %t", cause, uncomparable)
		}
		if !reflect.DeepEqual(caused.Contents(a), caused.Contents(b)) {
			t.Errorf("with the cause %v, two errors have different contents", cause)
		}
	}
}
