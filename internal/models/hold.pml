/*
 * Holding, releasing and stopping. Three futures share a key: FIRST is retried,
 * LATER has a delay, and NEXT comes after FIRST. Any one may be cancelled, the pool
 * may be paused, and it is stopped at any moment; with ABORTS, aborted.
 *
 *   plan.go, key.go, delay.go, pace.go and stop.go, in internal/sched
 *   after.go   terms.follow, promise.tell, dependant.hear
 *   plan.go    runner.again
 *   future.go  Pool.submitJob, job.Ended
 *
 * Holds change only under Scheduler.mu, so each stay under that lock is one step.
 * Waking is shown right by park.pml, so here a worker claims whenever it can.
 *
 * No task starts while something holds it, nor before those ahead on its key have
 * ended. Each accepted one has ended once by the time the pool drains. The timer
 * may never fire, and then nothing else may keep the pool from draining, nor a
 * cancelled or aborted task from ending.
 */

#include "race.pml"

#define FIRST 0
#define LATER 1
#define NEXT 2
#define NONE 3

mtype = { delayed, dependent, inLine, ready, claimed, withdrawn, retired };

bool nodeEnded, cancelled[3];

/* Guarded by Scheduler.mu. */
mtype stage[3];
bool pending = true; /* the dependency of NEXT */
byte holder = NONE;  /* of the key */
chan keyLine = [3] of { byte };
byte occupied, debts;
bool paused, gated, aborted;

/* Guarded by the promise.mu of FIRST. */
bool succeeded, followed;

bool drained;
byte ended[3];
bool retried, pauseReturned;
chan turns = [3] of { byte }; /* the tasks that have joined the key's line, until they end or leave it */

#define held(j) (stage[j] == delayed || stage[j] == dependent || stage[j] == inLine)
#define queued(j) (held(j) || stage[j] == ready)
#define any(is) (is(FIRST) || is(LATER) || is(NEXT))
#define isDelayed(j) (stage[j] == delayed)
#define isReady(j) (stage[j] == ready)
#define contextEnded(j) (cancelled[j] || nodeEnded)
#define lingers(j) (queued(j) && contextEnded(j))
#define untold(j) (stage[j] != 0 && ended[j] != 1)

#ifdef HELD_IS_IDLE /* planted: Stop does not wait for held tasks */
#define busy (occupied > 0 || debts > 0 || any(isReady))
#else
#define busy (occupied > 0 || debts > 0 || any(queued))
#endif

inline unlock() {
	drained = drained || gated && !busy;
	assert(!drained || !any(untold))
}

inline hold(t, delay) {
	if
	:: delay -> stage[t] = delayed
	:: !(delay) && t == NEXT && pending -> stage[t] = dependent
	:: else ->
		when(!(turns??[eval(t)]), turns!t);
		if
		:: holder == t || holder == NONE -> holder = t; stage[t] = ready
		:: else -> keyLine!t; stage[t] = inLine
		fi
	fi
}

inline passKey(t) {
	when(holder == t, holder = NONE; when(len(keyLine) > 0, keyLine?holder; stage[holder] = ready))
}

inline retire(t) {
#ifdef WITHDRAWN_KEEPS_KEY /* planted: only a task that has run passes its key on */
	when(stage[t] == claimed, passKey(t));
#else
	passKey(t);
#endif
	stage[t] = retired
}

inline take(t) {
	when(stage[t] == inLine, keyLine??eval(t); turns??eval(t));
	stage[t] = withdrawn
}

#ifdef WITHDRAW_WITHOUT_DEBT /* planted: the pool can drain before a skip has been told */
#define DEBT 0
#else
#define DEBT 1
#endif

inline withdraw(t) { take(t); debts = debts + DEBT; unlock(); race() }

inline repay(t) { race(); retire(t); debts = debts - DEBT; unlock() }

/* OnDone has run, and the future settles. */
inline settle(t) {
	ended[t]++;
	assert(ended[t] == 1);
	when(turns??[eval(t)], turns??eval(t))
}

inline hear() {
	race();
	if
	:: succeeded -> /* Release */
		pending = false;
#ifdef RELEASE_BLINDLY /* planted: a task that has been skipped meanwhile comes back */
		hold(NEXT, false);
#else
		when(stage[NEXT] == dependent, hold(NEXT, false));
#endif
		unlock()
	:: else -> when(queued(NEXT), withdraw(NEXT); settle(NEXT); repay(NEXT))
	fi
}

inline settleAndTell(t) { settle(t); when(t == FIRST && followed, hear()) }

inline Ended(t) { race(); when(queued(t), withdraw(t); settleAndTell(t); repay(t)) }

inline follow() {
	race();
#ifdef FOLLOW_BLINDLY /* planted: it waits to be told by a future that has settled */
	followed = true
#else
	if
	:: ended[FIRST] -> hear()
	:: else -> followed = true
	fi
#endif
}

proctype submitter() {
	byte j;
	atomic {
		do
		:: j <= NEXT && !gated && !nodeEnded ->
			hold(j, j == LATER);
			unlock();
			when(j == NEXT, follow());
			race();
			when(contextEnded(j), Ended(j));
			j++
		:: else -> break /* refused, as the rest would be */
		od;
		j = 0
	}
}

proctype worker() {
	byte j;
end:
	do
	:: atomic {
		any(isReady) && !paused && !nodeEnded ->
		j = holder; stage[j] = claimed; occupied++;
		assert(!pauseReturned && !drained);
		race();
		if
		:: contextEnded(j) -> settleAndTell(j)
		:: else ->
			assert(turns?[eval(j)] && (j != NEXT || succeeded));
			race();
			if
			:: succeeded = succeeded || j == FIRST; settleAndTell(j)
			:: j == FIRST -> settleAndTell(j)
			:: j == FIRST && !retried -> /* Again */
				retried = true;
				if
				:: aborted -> settleAndTell(j)
				:: else ->
#ifdef RETRY_LOSES_KEY /* planted: the next on the key starts between two attempts */
					passKey(j);
#endif
					hold(j, true);
					unlock();
#ifndef NO_RECHECK /* planted: a hook that fired during the attempt is not made up for */
					race();
					when(contextEnded(j), Ended(j));
#endif
					j = NONE
				fi
			fi
		fi;
		race();
		when(j != NONE, retire(j));
		occupied--; j = 0;
		unlock()
	}
	od
}

proctype timer() {
end:
	do
	:: atomic { isDelayed(FIRST) -> hold(FIRST, false); unlock() }
	:: atomic { isDelayed(LATER) -> hold(LATER, false); unlock() }
	:: any(isDelayed) -> break
	od
}

proctype canceller(byte j) {
	atomic { cancelled[j] = true; Ended(j) }
}

proctype pauser() {
#ifdef PAUSE_AFTER_STOP /* planted: nobody will resume a pool that is paused as it drains */
	paused = true
#else
	atomic { paused = !gated; pauseReturned = paused }
#endif
}

inline gate() {
	gated = true; pauseReturned = false;
#ifndef STOP_STAYS_PAUSED /* planted: a paused pool never drains */
	paused = false;
#endif
	unlock()
}

proctype stopper() {
	atomic { gate() }
}

/* The hooks of the futures are left out, since a task of Go has none. */
proctype aborter() {
	byte j;
	bool lost[3];
	atomic {
		nodeEnded = true;
		race();
		aborted = true; debts++; /* Drop */
		for (j : FIRST .. NEXT) {
#ifdef DROP_ONLY_READY /* planted: an abort leaves held tasks where they are */
			lost[j] = isReady(j);
#else
			lost[j] = queued(j);
#endif
			when(lost[j], take(j))
		}
		race();
		gate();
		for (j : FIRST .. NEXT) { when(lost[j], race(); settleAndTell(j)) }
		race();
		for (j : FIRST .. NEXT) { when(lost[j], retire(j); lost[j] = false) }
		debts--; j = 0;
		unlock()
	}
}

init {
	atomic {
		run worker(); run timer(); run submitter(); run stopper();
#ifdef ABORTS
		run aborter();
#else
		run worker();
#endif
		if
		:: run canceller(FIRST)
		:: run canceller(LATER)
		:: run canceller(NEXT)
		:: run pauser()
		:: skip
		fi
	}
	timeout;
	assert(!any(lingers));
	assert(drained || any(isDelayed))
}
