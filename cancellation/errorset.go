package cancellation

import (
	"hash/maphash"
	"reflect"

	"github.com/bobbin/bobbin/internal/caused"
)

// hashDepth is how many levels of slices and maps a hash looks into. They can
// form cycles, so there must be a limit.
const hashDepth = 3

// An errorSet also holds errors, such as slices, that cannot be map keys.
//
// It files those under hashes, and keeps one error for each hash, so that adding
// never takes more than three comparisons. A clash can therefore let a repeat
// through, but never hides a new error.
type errorSet struct {
	byValue map[error]bool
	byHash  map[uint64]error
	seed    maphash.Seed
}

// add reports whether err is new to the set.
func (s *errorSet) add(err error) bool {
	if s.byValue == nil {
		s.byValue, s.byHash, s.seed = map[error]bool{}, map[uint64]error{}, maphash.MakeSeed()
	}
	err = caused.Contents(err)
	v := reflect.ValueOf(err)
	if v.Comparable() {
		known := s.byValue[err]
		s.byValue[err] = true
		return !known
	}
	return s.addUnder(s.hash(v, 0), err) && // the very same value, however large
		s.addUnder(s.hash(v, hashDepth), err) && // a copy
		s.addUnder(maphash.String(s.seed, err.Error()), err) // a copy that holds other pointers
}

// summaryBudget is how many errors of one summary are looked at. Without a limit, a
// long one would cost its length again for each caller that passes it on.
const summaryBudget = 64

// addWithParts is add, but if err is a summary, it is new only if one of its errors is.
func (s *errorSet) addWithParts(err error, budget *int) bool {
	if !s.add(err) {
		return false
	}
	summary, ok := err.(*summaryError) //nolint:errorlint // a wrapper may say something new
	if !ok || len(summary.roots) > *budget {
		return true
	}
	*budget -= len(summary.roots)
	news := false
	for _, root := range summary.roots {
		news = s.addWithParts(root, budget) || news
	}
	return news
}

// addUnder reports whether err differs from the first error that had this hash.
func (s *errorSet) addUnder(hash uint64, err error) bool {
	first, ok := s.byHash[hash]
	if !ok {
		s.byHash[hash] = err
	}
	return !ok || !reflect.DeepEqual(first, err)
}

// hash hashes v, with the contents of depth levels of slices and maps. It follows
// no pointer: what that leads to may be huge, or in use by another goroutine.
func (s *errorSet) hash(v reflect.Value, depth int) (sum uint64) {
	mix := func(a, b uint64) uint64 { return maphash.Comparable(s.seed, [2]uint64{a, b}) }
	switch kind := v.Kind(); {
	case kind == reflect.Invalid: // a nil interface
		return 0
	case kind == reflect.Interface:
		sum = s.hash(v.Elem(), depth)
	case kind == reflect.Struct:
		for i := range v.NumField() {
			sum = mix(sum, s.hash(v.Field(i), depth))
		}
	case kind == reflect.Array, kind == reflect.Slice && depth > 0:
		if kind == reflect.Slice {
			depth--
		}
		for i := range v.Len() {
			sum = mix(sum, s.hash(v.Index(i), depth))
		}
	case kind == reflect.Map && depth > 0:
		for key, value := range v.Seq2() {
			sum += mix(s.hash(key, 0), s.hash(value, depth-1)) // in any order
		}
	case kind == reflect.Slice:
		sum = mix(uint64(v.Pointer()), uint64(v.Len()))
	case kind == reflect.String:
		sum = maphash.String(s.seed, v.String())
	case kind == reflect.Bool:
		sum = maphash.Comparable(s.seed, v.Bool())
	case v.CanInt():
		sum = uint64(v.Int())
	case v.CanUint():
		sum = v.Uint()
	case v.CanFloat():
		sum = maphash.Comparable(s.seed, v.Float())
	case v.CanComplex():
		sum = maphash.Comparable(s.seed, v.Complex())
	default:
		sum = uint64(v.Pointer())
	}
	return mix(sum, maphash.Comparable(s.seed, v.Type()))
}
