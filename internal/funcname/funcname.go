// Package funcname names functions for profiles and reports.
package funcname

import (
	"net/url"
	"path"
	"reflect"
	"runtime"
	"strconv"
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
	name := shorten(runtime.FuncForPC(pc).Name())
	names.Store(pc, name)
	return name
}

// shorten replaces the import path in a symbol with the name of its package.
func shorten(symbol string) string {
	symbol = strings.TrimSuffix(symbol, "-fm") // the compiler's mark on a method value

	// The path ends at the first dot after its last slash, since the linker escapes
	// the dots of its last element. Type arguments have paths of their own.
	head, _, _ := strings.Cut(symbol, "[")
	last := strings.LastIndexByte(head, '/') + 1
	dot := strings.IndexByte(head[last:], '.')
	if dot < 0 {
		return symbol[last:]
	}
	return packageName(symbol[:last+dot]) + symbol[last+dot:]
}

// packageName guesses a package's name, which a binary does not record, as the
// last element of its path that is not a major version.
func packageName(importPath string) string {
	if plain, err := url.PathUnescape(importPath); err == nil {
		importPath = plain
	}
	if tested, ok := strings.CutSuffix(importPath, "_test"); ok {
		return packageName(tested) + "_test"
	}
	dir, name := path.Split(importPath)
	if dir != "" && isVersion(name, 2) { // no module's path ends in /v0 or /v1
		return path.Base(dir)
	}
	if dot := strings.LastIndexByte(name, '.'); dot > 0 && isVersion(name[dot+1:], 0) { // as in yaml.v3
		return name[:dot]
	}
	return name
}

// isVersion reports whether s is "v" and a number of at least lowest.
func isVersion(s string, lowest uint64) bool {
	digits, ok := strings.CutPrefix(s, "v")
	n, err := strconv.ParseUint(digits, 10, 32)
	return ok && err == nil && n >= lowest
}
