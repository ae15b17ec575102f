package profile_test

import (
	"fmt"
	"io"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/profile"
)

// fill gives every list under v one record, and every pointer a value.
func fill(v reflect.Value, path string, number func(path string, v reflect.Value)) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), path, number)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), path, number)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				fill(value, path+"."+field.Name, number)
			}
		}
	case reflect.Int, reflect.Int64, reflect.Float64:
		number(path, v)
	}
}

// withEveryRecord returns a sound profile, and each signed number in it by its path.
func withEveryRecord(t *testing.T) (*profile.Profile, map[string]reflect.Value) {
	p, numbers := new(profile.Profile), map[string]reflect.Value{}
	fill(reflect.ValueOf(p).Elem(), "p", func(path string, v reflect.Value) { numbers[path] = v })
	p.Phases[0].Parent, p.Path.Gain = profile.None, 1
	for _, write := range writers(p) {
		ok(t, write(io.Discard))
	}
	return p, numbers
}

func checkRefused(t *testing.T, what string, p *profile.Profile, want string) {
	t.Helper()
	for format, write := range writers(p) {
		if err := write(io.Discard); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: writing %s gave %v, want %q", what, format, err, want)
		}
	}
}

func TestEveryNegativeNumberIsRefused(t *testing.T) {
	p, numbers := withEveryRecord(t)
	for path, v := range numbers {
		sound := reflect.ValueOf(v.Interface())
		v.Set(reflect.ValueOf(profile.None - 1).Convert(v.Type()))
		checkRefused(t, path, p, "damaged")
		v.Set(sound)
	}
}

func TestRecordsThatDoNotFitAreRefused(t *testing.T) {
	for want, damage := range map[string]func(*profile.Profile){
		"in phase 0, utilization 1.5 is not":  func(p *profile.Profile) { *p.Phases[0].Utilization = 1.5 },
		"in phase 0, utilization NaN is not":  func(p *profile.Profile) { *p.Phases[0].Utilization = math.NaN() },
		"gain +Inf is out of range":           func(p *profile.Profile) { p.Path.Gain = math.Inf(1) },
		"in band 0, end 0s is before start":   func(p *profile.Profile) { p.Bands[0].Start = 1 },
		"in span 0, time 2562047h":            func(p *profile.Profile) { p.Spans[0].Run = bobbin.Forever },
		"in span 0, outcome 99 is unknown":    func(p *profile.Profile) { p.Spans[0].Outcome = 99 },
		"in share 0, worker 0 is not of pool": func(p *profile.Profile) { p.Shares[0].Pool = profile.None },
		"in share 0, pool 1 is out of range":  func(p *profile.Profile) { p.Shares[0] = profile.Share{Pool: 1, Worker: profile.None} },
		"in queue 0, pool 1 is out of range":  func(p *profile.Profile) { p.Queues[0] = profile.Queue{Pool: 1, Peak: -1} },
	} {
		p, _ := withEveryRecord(t)
		damage(p)
		checkRefused(t, want, p, want)
	}
}
