/*
 * The scheduler of one pool with the Block policy, for other models to include.
 * An inline that is named after a function of internal/sched mirrors it. This file
 * has sched.go, crew.go, submit.go, handoff.go, blocked.go and stop.go.
 *
 * Sources take turns in any order, and any idle worker may be the one summoned.
 * A wake-up is sent at once, since its receiver may be as slow as a late one.
 * Left out: Slots, Spares, slow starts, submitters that give up, and the ring's
 * laps. Holds have models of their own.
 *
 * The including file defines TASKS, which are numbered from 1, and may define:
 *
 *   WORKERS       the limit at the start: 1 or 2
 *   QUEUE_SIZE
 *   FIRST_MEMBER  this task and those after it belong to a group
 *   HELPING       tasks wait, for the group or for the future JOB
 *   ABORTS        the pool may be aborted
 */

#include "race.pml"

#ifndef WORKERS
#define WORKERS 2
#endif
#ifndef QUEUE_SIZE
#define QUEUE_SIZE TASKS
#endif
#ifndef ABORTS
#define ABORTS false
#endif

mtype = { accepted, refused, searching, occupied, idle, leaving, helpers, offers };

mtype verdict[TASKS + 1];
byte ended[TASKS + 1]; /* how often each task has run or been lost */

bool nodeEnded; /* by an abort */
byte groups;

/* Written under mu, and read without it. */
bool gated;
bool solo; /* workers may keep to the lane */

byte handed[2]; /* the task that is on its way to each worker */

bool mu; /* guards the rest */
bool queueListed, laneListed;
byte limit = WORKERS;
mtype state[2]; /* of each worker; 0 is gone */
chan blocked = [TASKS] of { byte };
bool aborted, dismissed, reported;
byte debts;

/* The owner's, guarded by its own lock. */
byte load;
bool stopped, drained;

#define count(s) ((state[0] == s) + (state[1] == s))
#define staff (count(searching) + count(occupied) + count(idle))
#define overstaffed (staff > limit)
#define canHire (staff + count(leaving) < limit && !dismissed)
#define canSummon (count(searching) == 0 && (count(idle) > 0 || canHire))
#define hasFreeWorker (count(searching) > 0 || canSummon)
#define freeWorkers (limit > count(occupied) -> limit - count(occupied) : 0)
#define hasRoom(length) (length < QUEUE_SIZE + freeWorkers)
#define admits(inside) (!nodeEnded && !dismissed && (!gated || inside))
#define raceAbort() raceIf(ABORTS && !nodeEnded)

/* Every process declares these. They are zeroed after use, to save states. */
#define LOCALS byte n, task; bool fresh

bool joinerWake; /* Wait.wake of whoever joins the group */

#include "queue.pml"
#ifdef HELPING
#include "wait.pml"
#endif
#include "lane.pml"

inline lock() { race(); !mu -> mu = true; settle() }

inline unlock() { dispatch(); mu = false }

/* The lock holder calls the one dispatcher: a copy at each unlock is slow to compile. */
chan call = [0] of { bit };
chan callEnd = [0] of { bit };

inline dispatch() { call!0; callEnd?_ }

inline settle() { when(handed[0] + handed[1] != 0, call!1; callEnd?_) }

inline recall() {
	to = handed[1] != 0;
#ifdef LOOK_THEN_RECALL /* planted: the worker may take the task meanwhile */
	n = handed[to]; race();
#else
	race(); n = handed[to];
#endif
	when(n != 0, handed[to] = 0; state[to] = searching; push(n); n = 0; publish());
	to = 0
}

inline act() {
	admitBlocked();
	if
	:: canSummon -> hasWork(); when(n > 0, n = 0; summon())
	:: else
	fi;
#ifdef HELPING
	returnOffers();
#endif
	publish();
	when(gated, report())
}

#ifdef POP_PAST_LINE /* planted: room is made without the lock, and so admits nobody */
#define lockFree (!overstaffed)
#elif defined(CLAIM_OVERSTAFFED) /* planted: a surplus worker goes on claiming without the lock */
#define lockFree (len(blocked) == 0)
#else
#define lockFree (!overstaffed && len(blocked) == 0)
#endif

inline publish() {
#ifdef FIRST_MEMBER
	when(solo != (lockFree && !queueListed), race(); solo = !solo);
#endif
	seal(!lockFree || laneListed || jobQueued || aborted)
}

/* Leaves n at 0 if no task could start, and then no source is listed. */
inline hasWork() {
	do
	:: n == 0 && queueListed -> queueRunnable()
#ifdef FIRST_MEMBER
	:: n == 0 && laneListed -> race(); n = laneHasWork; leaveLane()
#endif
	:: else -> break
	od
}

inline claim() {
	do
	:: task == 0 && queueListed -> queueRunnable(); when(n > 0, n = 0; pop())
#ifdef FIRST_MEMBER
	:: task == 0 && laneListed -> race(); claimNext(); leaveLane()
#endif
	:: else -> break
	od
}

inline summon() {
	if
	:: state[0] == idle -> state[0] = searching
	:: state[1] == idle -> state[1] = searching
	:: else -> if :: state[0] == 0 -> state[0] = searching :: else -> state[1] = searching fi /* hire */
	fi
}

inline handOver() {
	if
	:: count(searching) > 0 && count(idle) > 0 && count(occupied) + count(searching) < limit ->
		hasWork();
		when(n > 0, n = 0; summon())
	:: else
	fi
}

inline retire() {
	if
	:: state[0] == idle -> state[0] = leaving
	:: state[1] == idle -> state[1] = leaving
	fi
}

inline admitBlocked() {
	when(len(blocked) > 0, raceAbort());
	do
	:: len(blocked) > 0 && !nodeEnded && hasRoom(queued) -> blocked?n; push(n); n = 0
	:: else -> break
	od
}

inline refuseBlocked() { /* only outsiders block */
	do
	:: len(blocked) > 0 -> blocked?n; verdict[n] = refused; n = 0
	:: else -> break
	od
}

/* Pool.submit, in the root. inside says whether a task of the pool submits t. */
inline go(t, inside) {
	race();
	if
	:: nodeEnded -> verdict[t] = refused
	:: else ->
		raceAbort();
		if
		:: credit > 0 -> reserveAndPublish(t)
		:: else -> submit(t, inside)
		fi
	fi
}

#define mayHandOff (count(idle) > 0 && canSummon && lockFree && !queueListed && !laneListed && !gated)

inline handOff(t) {
	verdict[t] = accepted;
#ifdef FIRST_MEMBER
	when(count(occupied) > 0, race(); solo = false);
#endif
	if
	:: state[0] == idle -> state[0] = occupied; handed[0] = t
	:: state[1] == idle -> state[1] = occupied; handed[1] = t
	fi
}

inline submit(t, inside) {
	lock();
	if
	:: !admits(inside) -> verdict[t] = refused; mu = false
	:: else ->
		revoke();
		queueLen();
		if
		:: inside || len(blocked) == 0 && hasRoom(n) ->
			if
			:: hasRoom(n) && mayHandOff -> n = 0; handOff(t)
			:: else -> n = 0; push(t); dispatch(); when(t != JOB, grant())
			fi;
			mu = false
		:: else -> n = 0; mu = false; block(t)
		fi
	fi
}

inline grant() {
	if
#ifdef GRANT_PAST_GATE /* planted: a task's submit lets outsiders in after Stop */
	:: queueListed && len(blocked) == 0 ->
#else
	:: queueListed && !gated && len(blocked) == 0 ->
#endif
		queueLen();
		when(n < QUEUE_SIZE, race(); credit = QUEUE_SIZE - n);
		n = 0
	:: else
	fi
}

inline block(t) {
	lock();
	revoke();
	seal(true);
	if
	:: admits(false) -> blocked!t
	:: else -> verdict[t] = refused
	fi;
	handOver();
#ifdef BLOCK_BLINDLY /* planted: it misses the room that was made while it had no lock */
	mu = false;
#else
	unlock();
#endif
end_blocked:
	verdict[t] != 0
}

inline addLoad(change) {
	load = load + change;
	drained = drained || stopped && load == 0
}

/* With the gate closed the ring has no credit, and only an occupied worker pops it. */
inline report() {
	race();
	n = count(occupied) > 0 || debts > 0 || groups > 0 || queued > 0;
	when(n != reported, race(); addLoad(n - reported); reported = n);
	n = 0
}

active proctype dispatcher() {
	LOCALS;
	bit to;
end:
	do
	:: atomic { call?0 -> act(); callEnd!0 }
	:: atomic { call?1 -> recall(); callEnd!0 }
	od
}
