package profile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"time"

	"github.com/bobbin/bobbin"
)

// These keep a small file from unpacking into a huge profile.
const (
	maxRecords = 50_000 // in each list of the summary
	maxEvents  = 2_000_000
)

// Read reads a profile that [Profile.WriteTrace] saved, in this release or an
// earlier one. White space, the order of keys, a UTF-8 byte order mark and events
// that other tools have added do not matter. The error says so if the input is
// truncated, damaged, not a profile, of a newer format, or larger than 256 MiB.
func Read(r io.Reader) (*Profile, error) {
	data, err := readLimited(r)
	if err != nil {
		return nil, fmt.Errorf("profile: %w", err)
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	var file struct {
		Summary json.RawMessage `json:"bobbin"`
		Events  json.RawMessage `json:"traceEvents"`
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, explain(err, data)
	}
	s, err := readSummary(file.Summary)
	if err != nil {
		return nil, err
	}
	p := s.profile()
	if p.Spans, err = readSpans(file.Events); err != nil {
		return nil, fmt.Errorf("profile: damaged: in traceEvents, %w", err)
	}
	if len(p.Spans) != s.Spans {
		return nil, fmt.Errorf("profile: damaged: it has %d task events and should have %d", len(p.Spans), s.Spans)
	}
	if err := p.check(); err != nil {
		return nil, err
	}
	slices.SortFunc(p.Spans, compareSpans)
	return p, nil
}

// readLimited reads all of r. A file that is too large is refused unread.
func readLimited(r io.Reader) ([]byte, error) {
	tooLarge := fmt.Errorf("too large: the limit is %d MiB", maxFileBytes>>20)
	if file, ok := r.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Size() > maxFileBytes {
			return nil, tooLarge
		}
	}
	data, err := io.ReadAll(io.LimitReader(r, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, tooLarge
	}
	return data, err
}

// explain says why data is not a JSON object.
func explain(err error, data []byte) error {
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	data = bytes.TrimRight(data, " \t\r\n\x00") // an editor or a crash may have padded what was cut off
	switch {
	case len(data) == 0:
		return errors.New("profile: the input is empty")
	case !ok:
		return errors.New("profile: not a bobbin profile: the JSON is not an object")
	case errors.Is(json.NewDecoder(bytes.NewReader(data)).Decode(new(struct{})), io.ErrUnexpectedEOF):
		return fmt.Errorf("profile: truncated: the JSON breaks off after %d bytes", len(data))
	}
	return fmt.Errorf("profile: not a bobbin profile: not UTF-8 JSON at byte %d: %w", syntax.Offset, err)
}

func readSummary(data []byte) (*summary, error) {
	// The version comes first: a newer summary may have another shape.
	var head struct {
		Version json.RawMessage `json:"version"`
	}
	if json.Unmarshal(data, &head) != nil || head.Version == nil {
		return nil, errors.New(`profile: not a bobbin profile: it has no "bobbin" object with a version`)
	}
	switch version, err := strconv.Atoi(string(head.Version)); {
	case err != nil || version < 1:
		return nil, fmt.Errorf("profile: damaged: version %.40q is not written as a positive integer", head.Version)
	case version > formatVersion:
		return nil, fmt.Errorf("profile: format version %d is newer than this release reads (%d): upgrade bobbin", version, formatVersion)
	}
	s := new(summary)
	if err := json.Unmarshal(data, s); err != nil {
		return nil, fmt.Errorf("profile: damaged: %w", err)
	}
	return s, nil
}

func readSpans(events []byte) ([]Span, error) {
	var spans []Span
	err := decodeEach(events, maxEvents, func(text *json.RawMessage) error {
		span, ok, err := readTask(*text)
		if ok {
			spans = append(spans, span)
		}
		if err != nil && isOwn(*text) {
			return err
		}
		return nil
	})
	return spans, err
}

// readTask reads one event, and reports whether it is a sound task.
func readTask(text []byte) (span Span, ok bool, err error) {
	var e struct {
		event[taskArgs]
		// Tools that merge traces rename the tracks.
		Process ignored `json:"pid"`
		Thread  ignored `json:"tid"`
	}
	if err := json.Unmarshal(text, &e); err != nil || e.Category != taskCategory {
		return Span{}, false, err
	}
	span, err = spanOf(&e.event)
	return span, err == nil, err
}

// isOwn tells a damaged task or phase from another tool's event, which may have
// any shape. A task damaged past recognition is missed when tasks are counted.
func isOwn(event []byte) bool {
	var e struct {
		Category string                     `json:"cat"`
		Args     map[string]json.RawMessage `json:"args"`
	}
	if json.Unmarshal(event, &e) != nil {
		return false
	}
	return e.Category == "phase" && e.Args == nil ||
		e.Category == taskCategory && (e.Args["waitNs"] != nil || e.Args["busyNs"] != nil)
}

// ignored decodes from any JSON value.
type ignored struct{}

func (*ignored) UnmarshalJSON([]byte) error { return nil }

func spanOf(e *event[taskArgs]) (Span, error) {
	a := &e.Args
	if e.Time == nil || a.Phase == nil || a.Pool == nil || a.Worker == nil || a.Wait == nil || a.Busy == nil {
		return Span{}, errors.New("a task lacks ts or one of its args")
	}
	s := Span{Name: e.Name, Phase: *a.Phase, Pool: *a.Pool, Worker: *a.Worker, Start: time.Duration(*e.Time), Wait: *a.Wait, Busy: *a.Busy}
	s.Held, s.HeldBy = a.Held, a.HeldBy
	for s.Outcome.String() != a.Outcome {
		if s.Outcome++; s.Outcome > bobbin.OutcomeDropped {
			return Span{}, fmt.Errorf("outcome %.40q is unknown", a.Outcome)
		}
	}
	if a.Retried && s.Outcome == bobbin.OutcomeFailed {
		s.Outcome = bobbin.OutcomeRetried
	}
	if started(s.Outcome) {
		if e.Duration == nil {
			return Span{}, errors.New("a task lacks dur")
		}
		s.Run = time.Duration(*e.Duration)
	}
	return s, nil
}

// A list is a slice that refuses to decode more than maxRecords elements.
type list[T any] []T

func (l *list[T]) UnmarshalJSON(data []byte) error {
	*l = nil
	return decodeEach(data, maxRecords, func(record *T) error {
		*l = append(*l, *record)
		return nil
	})
}

// decodeEach passes the elements of a JSON array to use, one at a time.
func decodeEach[T any](array []byte, limit int, use func(*T) error) error {
	decoder := json.NewDecoder(bytes.NewReader(array))
	if token, _ := decoder.Token(); token != json.Delim('[') {
		return errors.New("a list is missing")
	}
	for i := 0; decoder.More(); i++ {
		if i == limit {
			return fmt.Errorf("a list is over the limit of %d elements", limit)
		}
		var element T
		err := decoder.Decode(&element)
		if err == nil {
			err = use(&element)
		}
		if err != nil {
			return fmt.Errorf("element %d: %w", i, err)
		}
	}
	return nil
}
