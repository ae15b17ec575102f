/*
 * Submits from outside and from a task, and a group that opens, against Stop and,
 * with ABORTS, against Abort.
 *
 *   stop.go     Scheduler.Gate, Drop, Repay, Dismiss
 *   backlog.go  Scheduler.EnterGroup, LeaveGroup
 *   owner.go    Owner.Stop, in internal/lifetime
 *
 * Each task is refused, or has run or been dropped once by the time the pool is
 * done, and no group is open once it has drained. An outsider is refused once Stop
 * has returned, a task's own submit only by an abort, and the pool always gets done.
 */

#define WORKERS 1
#define TASKS 3
#define CHILD TASKS /* submitted by task 1 */

#include "sched.pml"

bool stopReturned, done;

inline runTask() {
	assert(!drained);
	when(task == 1, go(CHILD, true); assert(verdict[CHILD] == accepted || nodeEnded));
	endTask()
}

#include "worker.pml"

inline stop() {
	race();
	stopped = true; load++;
	lock(); /* Gate */
	gated = true;
#ifndef GATE_KEEPS_CREDIT /* planted: submits without the lock go on after Stop */
	revoke();
#endif
	refuseBlocked();
	unlock();
	race();
	addLoad(-1); stopReturned = true
}

proctype outsider() {
	LOCALS;
	byte t;
	bool late;
	atomic {
		for (t : 1 .. CHILD - 1) {
			race();
			late = stopReturned;
			go(t, false);
			assert(!late || verdict[t] == refused); late = false
		}
		skip
	}
}

proctype opener() {
	LOCALS;
	bool entered;
	atomic {
		if
		:: !gated ->
			race(); groups++; race();
#ifdef ENTER_BLINDLY /* planted: the gate may have closed, and found no group, since it looked */
			entered = true;
#else
			entered = !gated;
#endif
			when(!entered, race(); groups--)
		:: else
		fi;
		if
		:: entered ->
			race();
			assert(!drained);
			groups--;
			race();
			when(gated, lock(); unlock())
		:: else -> /* the gate refuses it */
			lock();
#ifdef REFUSE_SILENTLY /* planted: the gate may have counted the group that it then refused */
			mu = false
#else
			unlock()
#endif
		fi
	}
}

proctype stopper() {
	LOCALS;
	atomic { stop() }
}

proctype aborter() {
	LOCALS;
	chan lost = [TASKS] of { byte };
	atomic {
		nodeEnded = true;
		lock(); /* Drop */
		if
		:: dismissed -> mu = false
		:: else ->
			aborted = true;
#ifndef DROP_WITHOUT_DEBT /* planted: the pool can finish before OnDrop has been told */
			debts++;
#endif
			revoke(); seal(true); refuseBlocked();
			do
			:: pop(); when(task == 0, break); lost!task; task = 0
			od;
			unlock();
			stop();
			do
			:: len(lost) > 0 -> race(); lost?task; endTask(); task = 0
			:: else -> break
			od;
			lock(); debts = 0; unlock()
		fi
	}
}

proctype joiner() {
	LOCALS;
	atomic {
		drained;
		lock(); /* Dismiss */
		dismissed = true;
		do
		:: count(idle) > 0 -> retire()
		:: else -> break
		od;
		unlock();
		state[0] == 0;
		done = true;
		for (n : 1 .. TASKS) { assert(ended[n] == (verdict[n] == accepted)) }
		n = 0
	}
}

init {
	atomic {
		run worker(0); run outsider(); run joiner();
		if /* one rival at a time keeps the search short */
		:: ABORTS -> run aborter(); if :: run stopper() :: skip fi
		:: else -> run stopper(); run opener()
		fi
	}
	timeout;
	assert(done && queued == 0 && len(blocked) == 0)
}
