/*
 * Submits from outside and from a task, against Stop and Abort. See pool.pml for
 * the code that it mirrors, and also:
 *
 *   owner.go  owner.stop, abort, addLoadLocked
 *   stop.go   Pool.closeGate, finish
 *   drop.go   Pool.dropQueue
 *
 * Each task is refused, or has run or been dropped once by the time the pool is
 * done. An outsider is refused once Stop has returned, a task's own submit only
 * by an abort, and the pool always gets done.
 *
 * Switches: SEAL_AFTER_LOOK, DROP_WITHOUT_HOLD.
 */

#define WORKERS 1
#define QUEUE_SIZE 1
#define TASKS 3
#define CHILD TASKS /* submitted by task 1 */

byte load; /* guarded by family, like the next two */
bool stopped, final;
bool stopReturned, done;

inline addLoad(change) {
	load = load + change;
	final = final || stopped && load == 0
}

inline runTask(t) {
	assert(!done);
	if
	:: t == 1 -> submit(CHILD, true); assert(verdict[CHILD] == accepted || nodeEnded)
	:: else
	fi
}

#include "pool.pml"

inline stop() {
	atomic { stopped = true; load++ }
	lock();
	gate = true;
	refuseBlocked();
	unlock();
	atomic { addLoad(-1); stopReturned = true }
}

proctype outsider() {
	LOCALS;
	byte t = 1;
	bool late;
	do
	:: atomic { t < CHILD -> late = stopReturned }
		submit(t, false);
		atomic { assert(!late || verdict[t] == refused); late = false; t++ }
	:: else -> break
	od
}

proctype stopper() {
	LOCALS;
	stop()
}

proctype aborter() {
	LOCALS;
	byte t, lost[TASKS], losses;
	if
	:: nodeEnded = true
	:: goto over
	fi;
	lock(); /* dropQueue */
	if
	:: dismissed -> mu = false; goto over
	:: else
	fi;
	atomic { aborted = true; sealed = true }
	refuseBlocked();
	do
	::	popLocked(t);
		if
		:: atomic { t != 0 -> lost[losses] = t; losses++; t = 0 }
		:: else -> break
		fi
	od;
#ifndef DROP_WITHOUT_HOLD /* planted: the pool can finish before OnDrop has been told */
	holds++;
#endif
	unlock();
	stop();
	do
	:: atomic { losses > 0 -> losses--; ended[lost[losses]]++; lost[losses] = 0 }
	:: else -> break
	od;
	lock();
	holds = 0;
	unlock();
over:
	skip
}

proctype finish() {
	LOCALS;
	final;
	lock();
	atomic {
		dismissed = true;
		do
		:: idlers > 0 -> retireOldest()
		:: else -> break
		od;
		skip
	}
	unlock();
	workers == 0;
	atomic {
		done = true;
		assert(head == tail);
		for (n : 1 .. TASKS) { assert(ended[n] == (verdict[n] == accepted)) }
		n = 0
	}
}

init {
	atomic { run worker(1); run outsider(); run stopper(); run aborter(); run finish() }
	timeout;
	assert(done && head == tail && blockers == 0)
}
