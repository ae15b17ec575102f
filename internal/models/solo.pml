/*
 * A group with no pool. Its opener adds two tasks and joins them, and the first
 * task adds a third. Each task may wait until all three have started.
 *
 *   internal/sched/solo.go  Lane.next, unlockSolo, standBy
 *   internal/sched/join.go  Lane.await
 *
 * No task waits for another to end, and the group closes only when all have ended
 * and no goroutine is on its way.
 */

#include "race.pml"

#define TASKS 3
#define quiet (queued == 0 && running == 0 && !searching)

/* The backlog. A process holds its lock from one race() to the next. */
byte queued, running;
bool searching, standby, joiner, closed;

chan wake = [1] of { bit };
byte started, ended, coming;

inline unlockSolo() {
	waking = joiner && quiet;
	when(waking, joiner = false);
	spawn = queued > 0 && !searching;
	when(spawn, searching = true);
#ifdef STANDBY_AGAIN /* planted: the opener cannot tell that it was woken instead of a goroutine */
	when(spawn && standby && joiner, spawn = false; waking = true);
#else
	when(spawn && standby && joiner, spawn = false; waking = true; standby = false);
#endif
	when(spawn, coming++);
	race();
	when(waking && len(wake) == 0, wake!0);
	when(spawn, run serve())
}

inline add() {
	race();
	assert(!closed);
	queued++;
	unlockSolo()
}

proctype serve() {
	bool waking, spawn, first = true;
	byte task;
	atomic {
		do
		::	race();
			if
			:: first -> first = false; searching = false; coming--
			:: else -> running--
			fi;
			task = 0;
			when(queued > 0, queued--; running++; started++; task = started);
			unlockSolo();
			when(task == 0, break);
			when(task == 1, add());
			if
			:: skip
			:: skip -> started == TASKS
			fi;
			ended++
		od
	}
}

active proctype opener() {
	bool waking, spawn;
	atomic {
		add(); add();
		race();
		if
		:: quiet
		:: else ->
			joiner = true; standby = true;
			race(); wake?_; race();
			if
			:: standby -> standby = false
			:: else ->
#ifndef STAYS_SEARCHING /* planted: the backlog goes on waiting for the opener */
				searching = false;
#endif
#ifndef STARTS_NOBODY /* planted: the opener takes it that the tasks were short */
				when(queued > 0, unlockSolo(); race())
#endif
			fi
		fi;
		do
		:: quiet -> break
		:: else -> joiner = true; race(); wake?_; race()
		od;
		assert(ended == TASKS && coming == 0);
		closed = true
	}
}

active proctype watchdog() {
	timeout -> assert(closed)
}
