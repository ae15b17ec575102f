// Package display formats figures, names and tables for people to read.
package display

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Absent stands for a figure that was not measured.
const Absent = "-"

// ProcessNote explains the star on a figure that Go measures only per process.
const ProcessNote = "* Measured for the whole process, so it includes whatever else ran at the time."

// Text returns s with Go escapes in place of the characters that could steer a
// terminal or reorder the text around them.
func Text(s string) string {
	var b strings.Builder
	for _, r := range s {
		if strconv.IsGraphic(r) || unicode.Is(unicode.Join_Control, r) { // joiners are part of words and emoji
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

// Duration formats a length of time to three digits or so, as in "12.3ms".
func Duration(d time.Duration) string {
	switch {
	case d < time.Microsecond:
		return d.String()
	case d >= 1000*time.Second:
		return d.Round(time.Second).String()
	}
	return scale(float64(d)/1000, 1000, "µs", "ms", "s")
}

// Bytes formats a size to three digits or so, as in "1.5MiB".
func Bytes(n uint64) string { return scale(float64(n), 1024, "B", "KiB", "MiB", "GiB", "TiB", "PiB") }

func scale(v, step float64, units ...string) string {
	for len(units) > 1 && v >= step-0.5 {
		v, units = v/step, units[1:]
	}
	return number(v) + units[0]
}

// number formats v with three digits, or with all of those before the point.
func number(v float64) string {
	if v >= 99.95 {
		return strconv.FormatFloat(v, 'f', 0, 64)
	}
	decimals := 2
	if v >= 9.995 {
		decimals = 1
	}
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(v, 'f', decimals, 64), "0"), ".")
}

// Percent formats a fraction, as in "25%".
func Percent(fraction float64) string { return fmt.Sprintf("%.0f%%", 100*fraction) }

// Count formats a count with commas, as in "12,345".
func Count[T int | int64](n T) string {
	digits := strconv.FormatInt(int64(n), 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Plural formats a count and its noun, as in "1 task" and "2 tasks".
func Plural[T int | int64](n T, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n) + " " + noun
}
