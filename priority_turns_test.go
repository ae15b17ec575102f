package bobbin_test

import (
	"context"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin"
)

// A batch is n tasks that each note one letter.
type batch struct {
	letter            string
	n, priority, rise int  // each task's priority is that much above the last one's
	shares, inQueue   bool // they use the share; they go to the queue even if the rest are a group's
}

// afterLosingAShare submits batches, once to the queue and once to a group, while the only worker
// is busy and a share is free. Another pool then takes the share, and check gets the order of the starts.
func afterLosingAShare(t *testing.T, batches []batch, check func(t *testing.T, order string)) {
	for _, into := range []string{"queue", "group"} {
		bubble(t, into, func(t *testing.T) {
			var j journal
			p, share := poolOf(t, 1), bobbin.Uses(bobbin.NewResource("host", 1), 1)
			release := occupy(t, p, 1)
			wantErr(t, p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
				for _, b := range batches {
					for i := range b.n {
						opts := []bobbin.TaskOption{bobbin.Priority(b.priority + i*b.rise)}
						if b.shares {
							opts = append(opts, share)
						}
						if into == "queue" || b.inQueue {
							mustGo(t, p, j.task(b.letter), opts...)
						} else {
							g.Go(j.step(b.letter), opts...)
						}
					}
				}
				launch(poolOf(t, 1), sleepFor(time.Minute), share)
				release()
				return nil
			}), nil)
			wantErr(t, p.Close(), nil)
			check(t, strings.ReplaceAll(j.String(), " ", ""))
		})
	}
}

func TestTasksThatTurnOutToLackAShareUseUpNoTurnOfAnUrgentOne(t *testing.T) {
	for rise := range 2 {
		afterLosingAShare(t, []batch{
			{letter: "l", n: 20},
			{letter: "s", n: 200, priority: 1, rise: rise, shares: true},
			{letter: "u", n: 1, priority: 1},
		}, func(t *testing.T, order string) {
			wantEqual(t, "place of the urgent task", strings.Index(order, "u"), 0)
		})
	}
}

func TestTasksThatTurnOutToLackAShareUseUpNoTurnOfALowOne(t *testing.T) {
	afterLosingAShare(t, []batch{
		{letter: "u", n: 400, priority: 1},
		{letter: "s", n: 10, priority: -1, shares: true},
		{letter: "l", n: 1, priority: -1},
	}, func(t *testing.T, order string) {
		wantEqual(t, "place of the low task", strings.Index(order, "l"), 31)
	})
}

func TestLowTaskDoesNotStartAtTheRankOfOneThatLacksAShare(t *testing.T) {
	afterLosingAShare(t, []batch{
		{letter: "s", n: 1, priority: 10, shares: true},
		{letter: "l", n: 1, priority: -1},
		{letter: "m", n: 1, priority: 5, inQueue: true},
	}, func(t *testing.T, order string) { wantEqual(t, "order", order, "mls") })
}

func TestLowTaskOfAGroupIsNotStarvedByBetterOnesThatKeepLosingTheirShare(t *testing.T) {
	for _, startEvery := range []int{20, math.MaxInt} {
		bubble(t, startEvery, func(t *testing.T) {
			p, other, share := poolOf(t, 1), poolOf(t, 1), bobbin.Uses(bobbin.NewResource("host", 1), 1)
			for range 2000 {
				mustGo(t, p, detached(sleepFor(time.Second)))
			}
			pass(time.Second / 10)
			began, lowRan := time.Now(), make(chan struct{})
			wantErr(t, p.Group(bg, func(_ context.Context, g *bobbin.Group) error {
				g.Go(func(context.Context) error { close(lowRan); return nil }, bobbin.Priority(-1))
				for round := 1; !isClosed(lowRan); round++ {
					if g.Go(succeed, share); round%startEvery != 0 {
						launch(other, sleepFor(2500*time.Millisecond), share)
					}
					time.Sleep(6 * time.Second)
				}
				wantBetween(t, "starts before the low task", int(time.Since(began)/time.Second), 0, 32*32)
				return nil
			}), nil)
		})
	}
}

func TestOpenerGoesOnToALowTaskIfUrgentOnesTurnOutToLackAShare(t *testing.T) {
	bubble(t, "one worker", func(t *testing.T) {
		p, other, share, lowRan := poolOf(t, 1), poolOf(t, 1), bobbin.Uses(bobbin.NewResource("host", 1), 1), make(chan struct{})
		inTask(t, p, func(ctx context.Context) {
			wantErr(t, p.Group(ctx, func(_ context.Context, g *bobbin.Group) error {
				for priority := range 10 {
					g.Go(succeed, bobbin.Priority(1+priority), share)
				}
				g.Go(func(context.Context) error { close(lowRan); return nil })
				launch(other, func(context.Context) error { <-lowRan; return nil }, share)
				return nil
			}), nil)
		})
	})
}
