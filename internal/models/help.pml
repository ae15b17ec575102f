/*
 * Nested work. A task submits a future and waits for it, with or without offering
 * it to another worker. The future opens a group, adds two tasks and joins them.
 * With RIVAL, an unrelated task competes for the workers, from the queue or from
 * the same lane.
 *
 *   wait.go  job.await, group.join, wait.step
 *
 * Once nothing can move, no waiter is parked while a task that it awaits could
 * start. If all tasks return, all end: so nested waits do not deadlock, even on
 * one worker.
 */

#define HELPING
#define WAITER 1
#define JOB 2
#ifdef RIVAL
#define FIRST_MEMBER 4
#else
#define FIRST_MEMBER 3
#endif
#define TASKS (FIRST_MEMBER + 1)

#include "sched.pml"
#include "endless.pml"

bool parked[2]; /* by wait */

inline runLeaf() { mayNeverReturn(); endTask() }

inline runJob() {
	task = 0;
	for (next : FIRST_MEMBER .. TASKS) { add(next) }
	next = 0;
	do
	::	join(true);
		when(closed, break);
		if
		:: task == 0 ->
			enrollJoiner();
			if
			:: n ->
				n = 0;
				prepareToPark(FOR_GROUP, false);
				if
				:: task == 0 ->
					parked[FOR_GROUP] = true;
end_joining:
					joinerWake; joinerWake = false; parked[FOR_GROUP] = false;
					unpark(FOR_GROUP)
				:: else -> runLeaf(); finish()
				fi
			:: else
			fi
		:: else -> runLeaf()
		fi
	od;
	race();
	task = JOB; endTask()
}

inline await() {
	if
	:: offer = true
	:: lock(); claimJob(); unlock()
	fi;
	do
	:: task == JOB -> runJob(); task = 0
	:: isMember(task) -> runLeaf(); finish()
	:: task == 0 && ended[JOB] -> break
	:: else ->
		prepareToPark(FOR_JOB, offer);
		if
		:: task == 0 ->
			parked[FOR_JOB] = true;
end_waiting:
			jobWake || ended[JOB]; jobWake = false; parked[FOR_JOB] = false;
			unpark(FOR_JOB)
		:: else
		fi
	od;
	offer = false
}

#define TASK_LOCALS byte next; bool offer

inline runTask() {
	if
	:: task == WAITER -> task = 0; submit(JOB, true); await(); task = WAITER; endTask()
	:: task == JOB -> runJob()
	:: else -> runLeaf()
	fi
}

#include "worker.pml"

proctype outsider(byte t) {
	LOCALS;
	atomic { go(t, false) }
}

proctype neighbour(byte t) {
	LOCALS;
	atomic { sibling = t; verdict[t] = accepted; unlockLane() }
}

init {
	byte n;
	atomic {
		run worker(0); run worker(1); run outsider(WAITER);
#ifdef RIVAL
		if
		:: run outsider(JOB + 1)
		:: run neighbour(JOB + 1)
		fi
#endif
	}
	timeout;
	atomic {
		assert(!parked[FOR_JOB] || !jobQueued && !canStart);
		assert(!parked[FOR_GROUP] || !canStart);
		for (n : 1 .. TASKS) { assert(endless > 0 || ended[n] == 1) }
		skip
	}
}
