// Package chunk cuts a range of indexes into nearly equal parts.
package chunk

// A Cut divides [Lo, Hi) into Count parts whose lengths differ by at most one.
type Cut struct{ Lo, Hi, Count int }

// Bounds returns the start and end of part i.
func (c Cut) Bounds(i int) (lo, hi int) {
	size, longer := (c.Hi-c.Lo)/c.Count, (c.Hi-c.Lo)%c.Count
	return c.Lo + i*size + min(i, longer), c.Lo + (i+1)*size + min(i+1, longer)
}
