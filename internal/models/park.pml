/*
 * A worker that parks or retires, against submits with and without the lock; and
 * a submitter that blocks, against a worker that makes room. See endless.pml for
 * what must hold.
 *
 * It is checked with one worker and with two. A queue of 1 or 0 is what makes
 * submitters block.
 */

#define TASKS 3

#include "sched.pml"
#include "endless.pml"

inline runTask() { mayNeverReturn(); endTask() }

#include "worker.pml"

proctype submitter(byte t; byte last) {
	LOCALS;
	atomic {
		do
		:: t <= last -> go(t, false); assert(queued <= QUEUE_SIZE + WORKERS); t++
		:: else -> break
		od
	}
}

/* Scheduler.sweep. The timer fires at any moment, or never. */
proctype sweeper() {
	LOCALS;
end:
	atomic { !mu && count(idle) > 0 -> mu = true; settle(); retire(); unlock() }
}

init {
	byte n;
	atomic {
		run worker(0); run worker(1);
		run submitter(1, TASKS - 1); run submitter(TASKS, TASKS);
		if
		:: run sweeper()
		:: skip
		fi
	}
	timeout;
	atomic { checkAtRest() }
}
