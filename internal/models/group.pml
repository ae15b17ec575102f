/*
 * A group that is opened outside the pool. Its body and another goroutine add
 * tasks to a backlog that fills, workers claim them within a Limit, and the body
 * joins them. With CANCELS, its context ends at any moment.
 *
 *   group.go     group.Ended
 *   groupadd.go  group.add, addWhenRoom
 *   wait.go      group.join
 *
 * Besides what endless.pml asks, the group closes only when each task has ended,
 * and a cancelled group's backlog empties with no worker's help.
 */

#define TASKS 3
#define FIRST_MEMBER 1
#define BACKLOG_SIZE 1

#include "sched.pml"
#include "endless.pml"

bool cancelled;
byte untold; /* flushes that have yet to report their tasks */
bool added; /* the other goroutine has returned, which the body waits for */

inline runTask() {
	assert(running <= groupLimit || flushed);
	when(!cancelled, mayNeverReturn());
	endTask()
}

#include "worker.pml"

inline flush() {
	race();
	flushed = true;
	do
	:: len(crowd) > 0 -> crowd?_
	:: len(members) > 0 -> members?task; endTask()
	:: else -> break
	od;
	if
	:: task == 0 -> unlockLane()
	:: else ->
		untold++;
#ifdef FLUSH_WITHOUT_PLACE /* planted: the group can close before it has heard of its losses */
		task = 0; unlockLane(); race(); untold--
#else
		running++; unlockLane(); race(); untold--; finish()
#endif
	fi
}

inline groupGo(t) {
	add(t);
#if defined(CANCELS) && !defined(NO_RECHECK) /* planted: a task that comes after the flush stays queued */
	raceIf(!cancelled);
	when(cancelled, flush())
#endif
}

proctype body() {
	LOCALS;
	atomic {
		groupGo(1); groupGo(2);
end_added:
		added;
		do
		::	join(false);
			when(closed, break);
			enrollJoiner();
			if
			:: n ->
				n = 0;
				when(len(members) > 0, lock(); handOver(); unlock()); /* the code asks for two, which do not fit here */
end_joining:
				joinerWake; joinerWake = false
			:: else
			fi
		od;
		assert(untold == 0 && ended[1] && ended[2] && ended[3])
	}
}

proctype other() {
	LOCALS;
	atomic { groupGo(3); added = true }
}

#ifdef CANCELS
proctype canceller() {
	LOCALS;
	atomic { cancelled = true; flush() }
}
#endif

init {
	byte n;
	atomic {
		select (groupLimit : 1 .. WORKERS);
		run worker(0); run worker(1); run body(); run other();
#ifdef CANCELS
		run canceller()
#endif
	}
	timeout;
	atomic {
		checkAtRest();
		assert(closed || endless > 0);
		assert(!cancelled || len(members) == 0)
	}
}
