package display

import (
	"strings"
	"unicode"
)

// maxPadding keeps one long name from widening every row. The row of such a name
// goes on in the next line, so that its figures stay in their columns.
const maxPadding = 48

const gap = "  "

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
		cells, end := make([]string, len(row)), -len(gap)
		for i, cell := range row {
			end += len(gap) + widths[i]
			padding := strings.Repeat(" ", max(widths[i]-width(cell), 0))
			if width(cell) > maxPadding {
				padding = "\n" + strings.Repeat(" ", end)
			}
			if i < textColumns || width(cell) > maxPadding {
				cells[i] = cell + padding
			} else {
				cells[i] = padding + cell
			}
		}
		table.WriteString(strings.TrimRight(strings.Join(cells, gap), " \n"))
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
