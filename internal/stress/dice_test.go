package stress

import "math/bits"

// dice is a SplitMix64 generator: small enough for each task to have its own,
// so that what a task does is independent of when it runs.
type dice uint64

const diceStep = 0x9e3779b97f4a7c15

func (d *dice) next() uint64 {
	*d += diceStep
	z := uint64(*d)
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

func (d *dice) fork() dice { return dice(d.next()) }

// below returns a number in [0, n).
func (d *dice) below(n int) int {
	high, _ := bits.Mul64(d.next(), uint64(n))
	return int(high)
}

// oneIn is true once in n throws, and never if n is 0.
func (d *dice) oneIn(n int) bool { return n > 0 && d.below(n) == 0 }

// size returns a number in [1, n], each order of magnitude about as often.
func (d *dice) size(n int) int {
	return 1 + d.below(min(n, 2<<d.below(bits.Len(uint(n)))))
}

func pick[T any](d *dice, choices ...T) T { return choices[d.below(len(choices))] }
