/*
 * One pool with the Block policy, shared by park.pml and stop.pml. An inline
 * named after one of these functions mirrors it:
 *
 *   submit.go    Pool.submit, admit, block, admitBlocked, refuseBlocked
 *   dispatch.go  Pool.unlock, dispatch, publish, summon, claimFromQueue, pokeIf
 *   worker.go    worker.loop, next, park
 *   detached.go  runner.runDetached, lookAgain
 *   hire.go      Pool.hire, worker.exit, Pool.bury
 *   stop.go      Pool.report
 *   ring.go      Ring.Reserve, Cell.Publish, Ring.Pop, PopLocked, Seal, Len (in internal/ring)
 *
 * What only the holder of the lock can see changes in one step, and so does a
 * push under the lock, or a run of them for blocked submitters. Other accesses
 * that race with the lock-free paths are steps of their own. Left out: groups,
 * Slots, WorkerInit, Resize, and the ring's laps and growth.
 *
 * The including file defines WORKERS, QUEUE_SIZE, TASKS, runTask(t) and addLoad(n).
 * Tasks are numbered from 1, and workers too, so that 0 is "none".
 */

mtype = { accepted, refused };
mtype verdict[TASKS + 1];
byte ended[TASKS + 1]; /* how often each task has run or been dropped */

byte cell[TASKS]; /* 0 while half written */
byte head, tail;
bool sealed;

bool wantsWork = true, wantsClaims; /* Pool.flags, as NewPool leaves them */
bool lingering;
bool nodeEnded; /* by an abort */

bool mu; /* guards the rest */
byte workers, occupied, holds, searcher;
bool alive[WORKERS + 1], leaving[WORKERS + 1];
byte idle[WORKERS], idlers;    /* longest idle first */
byte blocked[TASKS], blockers; /* by task, in order */
bool gate, aborted, dismissed, reported;

bool hired[WORKERS + 1]; /* the go statement */
bool wake[WORKERS + 1];  /* worker.wake */

#define canSummon (searcher == 0 && (idlers > 0 || workers < WORKERS && !dismissed))
#define room (QUEUE_SIZE + WORKERS - occupied)
#define admits(inside) (!nodeEnded && !dismissed && (!gate || inside))
#define setFlags() wantsWork = canSummon; wantsClaims = blockers > 0
#ifdef SEAL_AFTER_LOOK
#define mustSeal (gate && sealed || aborted || blockers > 0)
#else
#define mustSeal (gate || aborted || blockers > 0)
#endif

/* Every process declares these. They are zeroed after use, to save states. */
#define LOCALS byte n, woken

inline lock() { atomic { !mu -> mu = true } }

#define shift(list, length) \
	for (n : 1 .. length - 1) { list[n - 1] = list[n] }; \
	length--; list[length] = 0; n = 0

/* A store that would change nothing is no step. */
inline publish() {
	if
	:: atomic { sealed != mustSeal -> setFlags() }
		sealed = mustSeal
	:: atomic { sealed == mustSeal -> setFlags() }
	fi
}

inline admitBlocked() {
	do
	:: blockers > 0 && !nodeEnded && tail - head < room ->
		cell[tail] = blocked[0]; tail++; verdict[blocked[0]] = accepted;
		shift(blocked, blockers)
	:: else -> break
	od
}

inline refuseBlocked() { /* only outsiders block */
	atomic {
		do
		:: blockers > 0 -> blockers--; verdict[blocked[blockers]] = refused; blocked[blockers] = 0
		:: else -> break
		od
		skip
	}
}

inline summon() {
	if
	:: idlers > 0 -> idlers--; woken = idle[idlers]; idle[idlers] = 0; searcher = woken
	:: else ->
		searcher = (alive[1] -> WORKERS : 1);
		alive[searcher] = true; hired[searcher] = true; workers++
	fi
}

inline report() {
	n = occupied > 0 || holds > 0 || tail > head;
	addLoad(n - reported); reported = n; n = 0
}

inline release() { atomic { mu = false; wake[woken] = woken != 0; woken = 0 } }

inline dispatch() {
	atomic {
		admitBlocked();
		n = (canSummon && !nodeEnded -> tail : 0) /* Len reads tail, and then head */
	}
	atomic {
		if
		:: n > head -> summon()
		:: else
		fi;
		n = 0
	}
}

inline unlock() {
#ifdef NO_SECOND_LOOK /* planted: look for work first, and only then ask to be told of it */
	dispatch();
	publish();
#else
	publish();
	if
	:: wantsWork || wantsClaims -> dispatch(); publish()
	:: else
	fi;
#endif
	if
	:: atomic { gate -> report() }
#ifdef SEAL_AFTER_LOOK /* planted: the gate seals the queue only once that has been found empty */
		sealed = true;
#endif
		release()
	:: atomic { !gate -> release() }
	fi
}

inline pokeIf(flag) {
	if
	:: flag -> lock(); unlock()
	:: else
	fi
}

/* Leaves a verdict for task t. inside says whether a task of the pool submits it. */
inline submit(t, inside) {
	if
	:: nodeEnded -> verdict[t] = refused
	:: else ->
		if
		:: atomic { !sealed && tail - head < QUEUE_SIZE -> n = tail; tail++ }
			atomic { cell[n] = t; n = 0; verdict[t] = accepted }
			if
			:: wantsWork -> pokeIf(!lingering)
			:: else
			fi
		:: else -> admit(t, inside)
		fi
	fi
}

inline admit(t, inside) {
	lock();
	if
	:: !admits(inside) -> atomic { verdict[t] = refused; mu = false }
	:: else ->
		atomic {
			if
			:: inside || blockers == 0 && tail - head < room -> cell[tail] = t; tail++; verdict[t] = accepted
			:: else
			fi
		}
		unlock();
		if
		:: verdict[t] == 0 -> block(t)
		:: else
		fi
	fi
}

inline block(t) {
	lock();
	atomic {
		if
		:: admits(false) -> blocked[blockers] = t; blockers++
		:: else -> verdict[t] = refused
		fi
	}
	unlock();
end_blocked:
	verdict[t] != 0
}

inline pop(t) { t = cell[head]; cell[head] = 0; head++ }

#define published (head < tail && cell[head] != 0)

/* Waits for a cell that is half written, and leaves t at 0 if there is none. */
inline popLocked(t) {
	do
	:: atomic { published -> pop(t); break }
	:: atomic { !published -> n = tail }
		atomic {
			if
			:: n <= head -> n = 0; break
			:: else -> n = 0
			fi
		}
		published || head == tail /* rather than spin */
	od
}

inline retireOldest() {
	leaving[idle[0]] = true; wake[idle[0]] = true;
	shift(idle, idlers)
}

/* The worker may linger whenever no other does. */
inline lookAgain() {
	if
	:: atomic { !lingering -> lingering = true }
		lingering = false
	:: else -> goto next
	fi;
	if
	:: atomic { !nodeEnded && published -> pop(task) }
	:: nodeEnded || !published -> goto next
	fi;
#ifndef LINGER_ALONE /* planted: it takes one task, and wakes nobody for the others that were left to it */
	n = tail;
	if
	:: atomic { n > head -> n = 0 }
		pokeIf(wantsWork)
	:: atomic { n <= head -> n = 0 }
	fi
#endif
}

proctype worker(byte me) {
	LOCALS;
	byte task;
	bool busy;
end_unborn:
	atomic { hired[me] -> hired[me] = false }
next:
	atomic {
		!mu -> mu = true;
		occupied = occupied - busy;
		searcher = (searcher == me -> 0 : searcher)
	}
	if
	:: atomic { leaving[me] || dismissed -> busy = false; goto exit }
	:: else
	fi;
	if /* claimFromQueue; an aborted queue is the aborter's to drop */
	:: atomic { !nodeEnded -> admitBlocked() }
		popLocked(task)
	:: else
	fi;
	atomic {
		if
		:: task != 0 -> occupied++
		:: else -> idle[idlers] = me; idlers++ /* park */
		fi;
		busy = task != 0
	}
	unlock();
	if
	:: task == 0 ->
end_parked:
		atomic { wake[me] -> wake[me] = false }
		goto next
	:: else
	fi;
	do /* runDetached */
	::	runTask(task);
		atomic { ended[task]++; assert(ended[task] == 1 && verdict[task] == accepted); task = 0 }
		if
		:: nodeEnded -> goto next
		:: else
		fi;
		if
		:: atomic { published -> pop(task) }
		:: goto next /* for an empty queue, or to let a submitter refill it */
		:: !published -> lookAgain()
		fi;
#ifndef SILENT_CLAIM /* planted: room made without the lock is not announced */
		pokeIf(wantsClaims)
#endif
	od;
exit:
	unlock();
	lock();
	atomic { workers--; alive[me] = false; leaving[me] = false } /* bury */
	unlock();
	goto end_unborn
}
