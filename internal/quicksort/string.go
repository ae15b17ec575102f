package quicksort

import (
	"encoding/binary"
	"unsafe"
)

// stringKernel orders strings. It partitions them by the eight bytes after
// their common prefix, read as one integer, which mostly needs neither a call
// nor an unpredictable branch.
type stringKernel struct{ funcKernel[string] }

func (k *stringKernel) partition(r span, lo, hi int, ties bool) int {
	if ties {
		return k.funcKernel.partition(r, lo, hi, ties)
	}
	skip := 0
	if r.floored && r.capped {
		// What lies between two strings has the prefix that they share.
		floor, ceiling := k.s[r.lo-1], k.s[r.hi]
		for skip < min(len(floor), len(ceiling)) && floor[skip] == ceiling[skip] {
			skip++
		}
	}
	return lo + gatherStringsBelow(k.s[lo:hi], k.s[r.lo], skip)
}

// gatherStringsBelow is [gatherBelow] for strings that agree in their first skip bytes.
func gatherStringsBelow(s []string, pivot string, skip int) (n int) {
	pivotKey := key(bytesOf(pivot)[skip:])
	for i, x := range s {
		var xKey uint64
		if rest := bytesOf(x)[skip:]; len(rest) >= 8 { // key is too long to be inlined
			xKey = binary.BigEndian.Uint64(rest)
		} else {
			xKey = key(rest)
		}
		below := xKey < pivotKey
		if xKey == pivotKey {
			below = x < pivot
		}
		s[i], s[n] = s[n], x
		n += bit(below)
	}
	return n
}

// key returns the first eight bytes of b, padded with zeros, as a big-endian integer.
func key(b []byte) uint64 {
	// Reads that may overlap take the place of a loop.
	switch n := min(len(b), 8); {
	case n >= 4:
		return uint64(binary.BigEndian.Uint32(b))<<32 | uint64(binary.BigEndian.Uint32(b[n-4:]))<<(64-8*n)
	case n >= 1:
		return uint64(b[0])<<56 | uint64(b[n/2])<<(56-8*(n/2)) | uint64(b[n-1])<<(64-8*n)
	}
	return 0
}

// bytesOf returns the bytes of s, for reading only.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
