/*
 * A worker that parks, lingers or retires, against a submit; and a submitter that blocks,
 * against a worker that makes room. See pool.pml for the code that it mirrors,
 * and also idle.go: Pool.sweep and retire.
 *
 * A task may never return, so a later claim cannot make up for a lost wake-up.
 * Once nothing can move, no task may be waiting for a worker or for room that
 * the pool has. If all return, each has run once.
 *
 * It is checked with two workers and three tasks, and with WORKERS=1 and four
 * tasks, which is what makes submitters block.
 *
 * Switches: NO_SECOND_LOOK, SILENT_CLAIM, LINGER_ALONE.
 */

#ifndef WORKERS
#define WORKERS 2
#endif
#define QUEUE_SIZE WORKERS
#define TASKS (5 - WORKERS)

byte endless; /* tasks that never return */

inline runTask(t) {
	if
	:: skip
	:: endless++;
end_endless:
		false
	fi
}

#define addLoad(change) skip

#include "pool.pml"

proctype submitter(byte t; byte last) {
	LOCALS;
	do
	:: t <= last -> submit(t, false); t++
	:: else -> break
	od
}

/* The idle timer fires at any moment, or never. */
proctype sweeper() {
	LOCALS;
	if
	:: atomic { !mu && idlers > 0 -> mu = true; retireOldest() }
		unlock()
	:: skip
	fi
}

init {
	byte t;
	atomic {
		for (t : 1 .. WORKERS) { run worker(t) }
		run submitter(1, TASKS - 1); run submitter(TASKS, TASKS); run sweeper()
	}
	timeout;
	atomic {
		assert(tail == head || endless == WORKERS);
		assert(blockers == 0 || tail - head >= room);
		for (t : 1 .. TASKS) { assert(endless > 0 || ended[t] == 1) }
		skip
	}
}
