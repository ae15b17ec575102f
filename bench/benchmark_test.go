package main

import "testing"

// Benchmark offers every row to benchstat and the profilers, under the name
// Benchmark/table/row/by=contender:
//
//	go test -run '^$' -bench '/Everyday/requests' -count 10 | benchstat -col /by -
//
// An iteration is a whole trial, but the figures are the row's own: for each
// operation, and without the set-up.
func Benchmark(b *testing.B) {
	for _, tab := range tables {
		b.Run(tab.title, func(b *testing.B) {
			for _, r := range tab.rows {
				b.Run(r.name, func(b *testing.B) {
					for _, c := range r.contenders() {
						b.Run("by="+c.name, func(b *testing.B) { benchmarkContender(b, r, c) })
					}
				})
			}
		})
	}
}

func benchmarkContender(b *testing.B, r row, c contender) {
	var trials []*trial
	for b.Loop() {
		trials = append(trials, r.try(c))
	}
	b.ReportMetric(0, "ns/op") // hides the time of an iteration
	report := func(m metric, unit string) {
		var figures []float64
		for _, t := range trials {
			figures = append(figures, m.of(t))
		}
		b.ReportMetric(median(figures), unit)
	}
	if r.metric.of != nil {
		report(r.metric, r.metric.unit)
		return
	}
	b.ReportAllocs()
	report(timePerOp, "ns/op")
	report(bytesPerOp, "B/op")
	report(allocsPerOp, "allocs/op")
}
