/*
 * A scope drains while a job hops between its two pools, an outsider submits,
 * and one of the pools may be stopped by itself.
 *
 *   Owner.Stop, addLoad and end, in internal/lifetime
 *   Scheduler.Gate, admits, report and Dismiss, in internal/sched
 *
 * Waking and sealing are shown right by park.pml and stop.pml, so here each stay
 * under Scheduler.mu is one step, and a worker claims whenever there is work. Each
 * pool has one worker and an unbounded queue. Pools report to the scope one at a
 * time, in any order with the gates that close and the work that moves.
 *
 * No hop is refused, unless its target was itself stopped. No work is left or
 * arrives once a pool has drained, and the scope's cleanups do run.
 */

#define HOPS 2
#define SCOPE 2 /* owners 0 and 1 are the pools */
#define NONE 3

/* Guarded by family. */
byte load[3];
bool stopped[3], drained[3];

/* Guarded by each Scheduler.mu. */
byte gate[2] = NONE; /* anything else leaves the ring no credit */
bool occupied[2], reported[2], dismissed[2];
chan queue[2] = [2] of { byte }; /* each job is the hops that it has left */

byte accepted, ran;
bool stopReturned, exited[2];

inline addLoad(o, change) {
	load[SCOPE] = load[SCOPE] + change;
	if
	:: o != SCOPE -> load[o] = load[o] + change; drained[o] = drained[o] || stopped[o] && load[o] == 0
	:: else
	fi;
	if
	:: stopped[SCOPE] && load[SCOPE] == 0 -> drained[0] = true; drained[1] = true; drained[SCOPE] = true
	:: else
	fi
}

#define busy(p) (occupied[p] || len(queue[p]) > 0)

inline report(p) {
	if
	:: gate[p] != NONE && busy(p) != reported[p] ->
		reported[p] = busy(p);
		addLoad(p, (reported[p] -> 1 : -1))
	:: else
	fi
}

inline closeGate(at, by) { atomic { gate[at] = (gate[at] == at -> at : by); report(at) } }

/* from is the pool whose task submits, or NONE. */
#define admits(p, from) (!dismissed[p] && (gate[p] == NONE || from != NONE && (gate[p] == SCOPE || from == p)))

inline submit(to, from, hops) {
	atomic {
		ok = admits(to, from);
		if
		:: ok ->
			assert(!drained[to]);
			queue[to]!hops; accepted++;
#ifndef LATE_REPORT /* planted: a pool is busy only once its worker has claimed the task */
			report(to)
#endif
		:: else
		fi
	}
}

proctype worker(byte p) {
	byte job, target;
	bool ok;
	do
	:: atomic { nempty(queue[p]) && !dismissed[p] -> queue[p]?job; occupied[p] = true; report(p) }
		if
		:: job > 0 ->
			select (target : 0 .. 1);
			submit(target, p, job - 1);
			assert(ok || stopped[target] && target != p)
		:: else
		fi;
		atomic { assert(!drained[p]); ran++; job = 0; target = 0; ok = false }
		atomic { occupied[p] = false; report(p) }
	:: dismissed[p] -> break
	od;
	exited[p] = true
}

proctype outsider() {
	byte target;
	bool ok, late;
	select (target : 0 .. 1);
	late = stopReturned;
	submit(target, NONE, 1);
	assert(!ok || !late)
}

#ifdef STOP_WITHOUT_LOAD /* planted: the scope can look quiet before every pool has reported */
#define CALL 0
#else
#define CALL 1
#endif

proctype stopScope() {
	atomic { stopped[SCOPE] = true; load[SCOPE] = load[SCOPE] + CALL }
	closeGate(0, SCOPE);
	closeGate(1, SCOPE);
	atomic { addLoad(SCOPE, 0 - CALL); stopReturned = true }
}

proctype stopPool(byte p) {
	if
	::	atomic { stopped[p] = true; addLoad(p, 1) }
		closeGate(p, p);
		atomic { addLoad(p, 0 - 1) }
	:: skip
	fi
}

proctype finishPool(byte p) {
	drained[p];
	dismissed[p] = true
}

init {
	atomic {
		queue[0]!HOPS; accepted = 1;
		run worker(0); run worker(1); run finishPool(0); run finishPool(1);
		run outsider(); run stopScope(); run stopScope(); run stopPool(1)
	}
	drained[SCOPE] && exited[0] && exited[1]; /* Owner.joinMembers */
	assert(ran == accepted)
}
