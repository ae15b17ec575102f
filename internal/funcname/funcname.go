// Package funcname names functions for profiles and reports.
package funcname

import (
	"reflect"
	"runtime"
	"strings"
	"sync"
)

// names maps a code address to its name. The program's size bounds it.
var names sync.Map

// Of returns the name of the function f, as in "parser.ParseFile".
func Of[F any](f F) string { return At(reflect.ValueOf(f).Pointer()) }

// At returns the name of the function whose code starts at pc.
func At(pc uintptr) string {
	if name, ok := names.Load(pc); ok {
		return name.(string)
	}
	name := runtime.FuncForPC(pc).Name()
	name = name[strings.LastIndexByte(name, '/')+1:]
	name = strings.TrimSuffix(name, "-fm") // the compiler's mark on a method value
	names.Store(pc, name)
	return name
}
