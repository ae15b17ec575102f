package profile

import (
	"cmp"
	"slices"
	"time"
)

// A block is a stretch of the phases' rows: one band of a phase with none below
// it, or else all the bands of a phase and the blocks under them.
type block struct {
	start, end time.Duration
	bands      []int // indexes in Bands
	below      []block
}

// bandRows lays out the bands so that a phase lies right under the one that it
// is in, even if others ran beside that.
func (p *Profile) bandRows() [][]int {
	bands := make([][]int, len(p.Phases))
	for i, b := range p.Bands {
		bands[b.Phase] = append(bands[b.Phase], i)
	}
	blocks := make([][]block, len(p.Phases)+1) // by parent+1, which makes room for None
	for i, phase := range slices.Backward(p.Phases) {
		siblings := &blocks[phase.Parent+1]
		if below := blocks[i+1]; len(below) > 0 {
			*siblings = append(*siblings, p.newBlock(bands[i], below))
			continue
		}
		for j := range bands[i] {
			*siblings = append(*siblings, p.newBlock(bands[i][j:j+1], nil))
		}
	}
	var rows [][]int
	stack(&rows, blocks[0], 0)
	for _, row := range rows {
		slices.SortStableFunc(row, func(a, b int) int {
			return cmp.Or(cmp.Compare(p.Bands[a].Start, p.Bands[b].Start), cmp.Compare(p.Bands[a].End, p.Bands[b].End))
		})
	}
	return slices.DeleteFunc(rows, func(row []int) bool { return len(row) == 0 })
}

func (p *Profile) newBlock(bands []int, below []block) block {
	b := block{start: maxOffset, bands: bands, below: below}
	for _, i := range bands {
		b.start, b.end = min(b.start, p.Bands[i].Start), max(b.end, p.Bands[i].End)
	}
	for _, under := range below {
		b.start, b.end = min(b.start, under.start), max(b.end, under.end)
	}
	return b
}

// stack puts blocks on the rows from top down, side by side where they do not
// overlap. It returns the first row that it left free.
func stack(rows *[][]int, blocks []block, top int) int {
	slices.Reverse(blocks) // they were gathered last phase first
	for _, tier := range packAll(blocks, func(b block) (start, end time.Duration) { return b.start, b.end }) {
		if top == len(*rows) {
			*rows = append(*rows, nil)
		}
		bottom := top
		for _, b := range tier {
			(*rows)[top] = append((*rows)[top], b.bands...)
			bottom = max(bottom, stack(rows, b.below, top+1))
		}
		top = bottom
	}
	return top
}
