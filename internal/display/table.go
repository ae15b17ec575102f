package display

import (
	"strings"
	"unicode"
)

// maxPadding keeps one long name from widening every row.
const maxPadding = 48

// Table lines up rows of equal length. The first textColumns columns are set
// flush left, and the rest flush right.
func Table(rows [][]string, textColumns int) string {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], min(width(cell), maxPadding))
		}
	}
	var table strings.Builder
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			padding := strings.Repeat(" ", max(widths[i]-width(cell), 0))
			if i < textColumns {
				cells[i] = cell + padding
			} else {
				cells[i] = padding + cell
			}
		}
		table.WriteString(strings.TrimRight(strings.Join(cells, "  "), " "))
		table.WriteByte('\n')
	}
	return table.String()
}

// width estimates how many columns of a terminal s takes.
func width(s string) int {
	columns := 0
	for _, r := range s {
		switch {
		case unicode.In(r, unicode.Mn, unicode.Join_Control):
		case unicode.In(r, unicode.Han, unicode.Hangul, unicode.Hiragana, unicode.Katakana):
			columns += 2
		default:
			columns++
		}
	}
	return columns
}
