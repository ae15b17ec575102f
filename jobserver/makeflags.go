package jobserver

import (
	"strconv"
	"strings"
)

// addressIn returns where a value of MAKEFLAGS says that the jobserver is. Each
// level of make may add the option, so the last one counts.
func addressIn(makeflags string) (address string, found bool) {
	for _, word := range words(makeflags) {
		if word == "--" { // variables follow, which can hold anything
			break
		}
		// The second name is that of versions before 4.2.
		if name, value, _ := strings.Cut(word, "="); name == "--jobserver-auth" || name == "--jobserver-fds" {
			address, found = value, true
		}
	}
	// Negative descriptors are how make 4.4 withdraws its pipe from a recipe.
	if r, w, ok := descriptors(address); ok && (r < 0 || w < 0) {
		return "", false
	}
	return address, found
}

// words splits makeflags at blanks. A backslash quotes the byte after it.
func words(makeflags string) []string {
	var all []string
	var word []byte
	for i := 0; i < len(makeflags); i++ {
		switch b := makeflags[i]; {
		case b == '\\' && i+1 < len(makeflags):
			i++
			word = append(word, makeflags[i])
		case b == ' ' || b == '\t':
			all, word = append(all, string(word)), word[:0]
		default:
			word = append(word, b)
		}
	}
	return append(all, string(word))
}

// descriptors reads an address of the form "R,W".
func descriptors(address string) (r, w int, ok bool) {
	first, second, _ := strings.Cut(address, ",")
	r32, rErr := strconv.ParseInt(first, 10, 32)
	w32, wErr := strconv.ParseInt(second, 10, 32)
	return int(r32), int(w32), rErr == nil && wErr == nil
}
