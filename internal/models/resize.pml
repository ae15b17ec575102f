/*
 * Resize from two workers to one and back, while tasks come from the queue or,
 * with FIRST_MEMBER=1, from a group.
 *
 *   crew.go  Scheduler.Resize, Scheduler.End
 *
 * A task that is submitted after the pool has shrunk starts alone, unless the pool
 * has grown again. The surplus worker ends unless its task does not. Besides,
 * what endless.pml asks holds at the final size.
 */

#define TASKS 3

#include "sched.pml"
#include "endless.pml"

bool shrunk; /* from the return of the first Resize to the call of the second */
bool late[TASKS + 1];

inline runTask() {
	assert(!(late[task] && shrunk) || count(occupied) == 1);
	mayNeverReturn();
	endTask()
}

#include "worker.pml"

inline resize(workers) {
	lock();
	limit = workers;
	do
	:: overstaffed && count(idle) > 0 -> retire()
	:: else -> break
	od;
	unlock()
}

proctype submitter() {
	LOCALS;
	byte t;
	atomic {
		for (t : 1 .. TASKS) {
			race();
			late[t] = shrunk;
#ifdef FIRST_MEMBER
			add(t)
#else
			go(t, false)
#endif
		}
		skip
	}
}

proctype resizer() {
	LOCALS;
	atomic {
		resize(1);
		shrunk = true;
		if
		:: race(); shrunk = false; resize(2)
		:: skip
		fi
	}
}

init {
	byte n;
	atomic { run worker(0); run worker(1); run submitter(); run resizer() }
	timeout;
	atomic { checkAtRest(); assert(staff <= limit || endless == 2) }
}
