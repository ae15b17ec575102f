package display

import (
	"strings"
	"testing"
	"time"
)

func TestFormats(t *testing.T) {
	long, blank := strings.Repeat("a", maxPadding+1), strings.Repeat(" ", maxPadding-1)
	for _, c := range [][2]string{
		{Duration(0), "0s"},
		{Duration(999), "999ns"},
		{Duration(1234), "1.23µs"},
		{Duration(999_600), "1ms"},
		{Duration(10 * time.Millisecond), "10ms"},
		{Duration(99_960 * time.Microsecond), "100ms"},
		{Duration(12_340 * time.Millisecond), "12.3s"},
		{Duration(90 * time.Minute), "1h30m0s"},
		{Bytes(0), "0B"},
		{Bytes(1023), "1023B"},
		{Bytes(3 << 19), "1.5MiB"},
		{Count(999), "999"},
		{Count(-123_456), "-123,456"},
		{Plural(1, "task"), "1 task"},
		{Plural(1_000_000, "task"), "1,000,000 tasks"},
		{Factor(1.26), "1.3×"},
		{Factor(1499.6), "1,500×"},
		{Duration(123_400 * time.Microsecond), "123ms"},
		{Bytes(1 << 62), "4096PiB"},
		{Holder("resource db\x1b"), `the resource "db\x1b"`},
		{Percent(0.256), "26%"},
		{Text("it's \"é\"\t\x1b[0m\u202e\xff"), `it's "é"\t\x1b[0m\u202e` + "\uFFFD"},
		{Text("👩\u200d🎨"), "👩\u200d🎨"},
		{Table([][]string{{"日本", "1"}, {"e\u0301", "2"}}, 1), "日本  1\ne\u0301     2\n"},
		{Table([][]string{{"name", "n"}, {"é", "100"}, {"x", ""}}, 1), "name    n\né     100\nx\n"},
		{Table([][]string{{long, "1"}, {"b", "22"}, {long}}, 1), long + "\n" + blank + "    1\nb" + blank + "  22\n" + long + "\n"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
