// Package stress runs random programs against bobbin's public API and checks its
// guarantees. It has only tests.
//
// A program is a tree of scopes and pools, and rounds of random work that
// submits, nests, cancels, crashes and stops. Each program turns on only some of
// those features, so that no one of them always hides another. Its seed fixes
// the pools and what each task sets out to do, but not the schedule.
//
// A program with an odd seed also draws the scheduling options, in any combination
// that cannot deadlock. Each task checks as it starts that its key, shares, delay,
// dependencies and rate allow that, and each OnDone that it runs once and in time.
//
// A program runs in a [testing/synctest] bubble. Whenever all its goroutines are
// blocked, and before any timer can fire, it is inspected: no task may be
// waiting that could run. A lost wake-up so fails at once, even if a timer, the
// next round or Close would have made up for it.
//
// One program in four, or each with -monitored, has a monitor of package live, which
// is asked for snapshots and profiles as it runs. It must name no deadlock.
//
// The build tag bobbin_yield makes the library give way where goroutines race:
//
//	go test -tags bobbin_yield ./internal/stress                      # a few seconds
//	go test -tags bobbin_yield ./internal/stress -run Seed -seed N    # repeat one program
//	make soak SOAK=10m
//	make soak SOAK=0 ARGS=-soak-tasks=100000000
//	make soak SOAK=0 ARGS='-soak-tasks=100000000 -scheduling'         # odd seeds only
//
// A failure prints its seed. After a crash, find the seed in the labels of the
// goroutines.
package stress
