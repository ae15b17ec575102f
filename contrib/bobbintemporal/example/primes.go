package main

import (
	"context"
	"os"
)

// A Span is the numbers that are at least From and below To.
type Span struct{ From, To int64 }

// A Count says how many primes a span has, and which process found that out.
type Count struct{ Primes, Process int }

// CountPrimes is the activity. It changes nothing, so it is safe to run twice.
func CountPrimes(ctx context.Context, span Span) (Count, error) {
	const piece = 1 << 20 // small enough to stay in the processor's cache
	count := Count{Process: os.Getpid()}
	for from := max(span.From, 2); from < span.To; from += piece {
		if err := ctx.Err(); err != nil {
			return Count{}, err
		}
		count.Primes += sieve(from, min(from+piece, span.To))
	}
	return count, nil
}

func sieve(from, to int64) (primes int) {
	composite := make([]bool, to-from)
	for factor := int64(2); factor*factor < to; factor += 1 + factor%2 { // 2, 3, 5, 7, 9...
		for n := max(factor, (from+factor-1)/factor) * factor; n < to; n += factor {
			composite[n-from] = true
		}
	}
	for _, c := range composite {
		if !c {
			primes++
		}
	}
	return primes
}
