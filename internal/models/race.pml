/*
 * Where goroutines interleave.
 *
 * A process is one atomic block, which lets others run only where it blocks or
 * calls race(). So a model calls that before each step whose order can matter:
 * taking a lock, or touching what another goroutine may touch at that moment.
 */

chan preempt = [0] of { bit };

/* A rendezvous hands control to the receiver, and this one does not keep it. */
active proctype preempter() {
end:
	do
	:: preempt?_
	od
}

inline race() { preempt!0 }

#define when(condition, statements) if :: condition -> statements :: else fi
#define raceIf(condition) when(condition, race())
