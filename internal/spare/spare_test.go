package spare_test

import (
	"runtime"
	"runtime/debug"
	"testing"
	"weak"

	"github.com/bobbin/bobbin/internal/spare"
)

type record [64]byte

// holdCollections lets only runtime.GC empty a stack.
func holdCollections(t *testing.T) {
	was := debug.SetGCPercent(-1)
	t.Cleanup(func() { debug.SetGCPercent(was) })
}

func TestRecordsComeBackOnceAndNewestFirst(t *testing.T) {
	holdCollections(t)
	var s spare.Stack[record]
	older, newer := new(record), new(record)
	s.Put(older)
	s.Put(newer)
	for i, want := range []*record{newer, older, nil} {
		if got := s.Get(); got != want {
			t.Errorf("Get %d = %p, want %p", i, got, want)
		}
	}
}

func TestAFullStackWantsNothingUntilAGet(t *testing.T) {
	holdCollections(t)
	for name, meanwhile := range map[string]func(){"kept": func() {}, "collected": runtime.GC} {
		var s spare.Stack[record]
		for i := range spare.Enough {
			if !s.Wants() {
				t.Fatalf("%s: full at %d records", name, i)
			}
			s.Put(new(record))
		}
		if s.Wants() {
			t.Errorf("%s: a full stack wants more", name)
		}
		meanwhile()
		if s.Get(); !s.Wants() {
			t.Errorf("%s: still full after a Get", name)
		}
	}
}

func TestOneCollectionFreesTheRecords(t *testing.T) {
	var s spare.Stack[record]
	r := new(record)
	gone := weak.Make(r)
	s.Put(r)
	runtime.GC()
	if gone.Value() != nil || s.Get() != nil {
		t.Error("a record outlived a collection")
	}
}

func TestNothingIsWantedWhileAnyMonitorLooks(t *testing.T) {
	var s spare.Stack[record]
	spare.Look()
	spare.Look()
	if spare.EndLook(); s.Wants() {
		t.Error("wanted during a look")
	}
	if spare.EndLook(); !s.Wants() {
		t.Error("not wanted after the last look")
	}
}
