/*
 * Two pools, of one worker each, that share a resource of size 2. Each has tasks
 * that use 1 or 2 of it. At any moment one pool may be paused for good, or lose a
 * task that is in line, or have a share lie idle for too long.
 *
 *   resource.go, share.go, shareline.go, sharenews.go, keep.go and Scheduler.start, in internal/sched
 *
 * Each stay under stock.mu is one step. Left out: tasks that use several
 * resources, priorities, and awaited tasks that pass the line.
 *
 * The tasks that run never use more than the size, and all of them end but those
 * of a paused pool, which holds up no other.
 */

#include "race.pml"

#define SIZE 2
#define TASKS 2 /* of each pool */

/* Guarded by stock.mu: the stock, and what it knows of each pool's line. */
byte used, reserved, kept;
chan wants = [2] of { byte };
byte need[2], reservation[2];
bool turn[2], isKept[2], snubbed[2], unable[2];

/* Guarded by each Scheduler.mu. A task is the amount that it uses. */
bool mu[2];
chan ready[2] = [TASKS] of { byte };
chan lineOf[2] = [TASKS] of { byte };
bool listed[2], inReserved[2], occupied[2], paused[2], expired[2];

byte ended[2], inUse;

/* p is the pool whose lock it has, and news is for the lines of both. */
#define LOCALS byte n, l, task; bool ok, news[2]

#define free (SIZE - used - reserved - kept)
#define waiting (wants??[eval(p)])
#define isFirst (len(wants) == 0 || turn[p] || wants?[eval(p)])
#define allowsLine(amount) (amount <= reservation[p] && amount <= SIZE - used || amount > reservation[p] && isFirst && amount <= free + reservation[p])
#define allowsNew(amount) (len(wants) == 0 && amount <= free)

inline giveTurn(line) {
	turn[line] = true;
	when(!unable[line], reservation[line] = need[line]; reserved = reserved + need[line])
}

inline wake() {
	do
	:: len(wants) > 0 ->
		wants?<l>;
		when(need[l] > free, break);
		wants?l;
		giveTurn(l); news[l] = true
	:: else -> break
	od;
	l = 0
}

inline unreserve() {
	if
	:: isKept[p] -> kept = kept - reservation[p]
	:: else -> reserved = reserved - reservation[p]
	fi;
	reservation[p] = 0; isKept[p] = false
}

#ifdef KEEP_WHILE_PAUSED /* planted: a share is kept for a pool that will not come for it */
#define mayWait true
#else
#define mayWait (!paused[p] && !expired[p])
#endif

/* shareLine.review and stock.review. Leaves in n what the line's first task needs. */
inline review() {
	when(len(lineOf[p]) > 0, lineOf[p]?<n>);
	race();
	need[p] = n; unable[p] = !mayWait;
	listed[p] = n > 0 && (paused[p] && turn[p] || allowsLine(n));
	ok = !listed[p] && reservation[p] > 0; /* something was freed */
	when(!listed[p], unreserve(); turn[p] = false);
	if
	:: waiting && (listed[p] || n == 0) ->
		wants??eval(p);
		turn[p] = listed[p]; ok = true;
		when(listed[p], giveTurn(p))
	:: !waiting && !listed[p] && n > 0 -> wants!p
	:: else
	fi;
#ifndef SILENT_REVIEW /* planted: a line that leaves the front does not pass its turn on */
	when(ok, wake());
#endif
	inReserved[p] = reservation[p] > 0;
	ok = false; n = 0
}

inline decline() {
	race();
	n = reservation[p];
	if
	:: n == 0 || isKept[p] && mayWait
	:: else ->
		unreserve();
		when(snubbed[p] && mayWait, reservation[p] = n; isKept[p] = true; kept = kept + n);
		snubbed[p] = true;
		wake()
	fi;
	inReserved[p] = isKept[p]; n = 0
}

inline reviewLines() {
	do
	::	do
		:: news[p] -> news[p] = false; review()
		:: else -> break
		od;
#ifndef NEVER_DECLINE /* planted: a reservation stands though no worker is coming */
		when(inReserved[p] && (occupied[p] || paused[p]), decline());
#endif
		when(!news[p], break)
	od
}

inline lock() { race(); !mu[p] -> mu[p] = true }

/* Scheduler.unlock, and Scheduler.hearOf with the unlock of its own, and so on. */
inline unlock() {
	do
	::	reviewLines();
		mu[p] = false;
#ifdef TELL_NOBODY /* planted: the other pool does not hear of its turn */
		news[1 - p] = false;
#endif
		if
		:: news[1 - p] -> p = 1 - p; lock()
		:: else -> break
		fi
	od;
	p = own
}

inline lineUp() { lineOf[p]!task; task = 0; review() }

inline remove() {
	lineOf[p]?_;
	review();
	when(len(lineOf[p]) == 0, snubbed[p] = false) /* the next line is a new one */
}

/* Scheduler.start, for a task that was ready. It may not pass those that are short. */
inline startReady() {
	ready[p]?task;
	race();
	if
#ifdef TRUST_FIRST_LOOK /* planted: what was free when it became ready is taken unseen */
	:: true -> used = used + task
#else
	:: len(lineOf[p]) == 0 && allowsNew(task) -> used = used + task
#endif
	:: else -> lineUp()
	fi
}

inline startShort() {
	review();
	if
	:: listed[p] ->
		lineOf[p]?<task>;
		race();
		if
		:: allowsLine(task) -> /* stock.take */
			used = used + task;
			unreserve();
			when(waiting, wants??eval(p));
			turn[p] = false; snubbed[p] = false;
			wake();
			remove()
		:: else -> task = 0; review()
		fi
	:: else
	fi
}

#define hasWork (!paused[p] && (len(ready[p]) > 0 || listed[p]))

proctype worker(byte own) {
	LOCALS;
	byte p = own;
end:
	do
	:: atomic {
		!mu[p] && hasWork -> mu[p] = true;
		do
		::	do
			:: task == 0 && hasWork && len(ready[p]) > 0 -> startReady()
			:: task == 0 && hasWork && listed[p] -> startShort()
			:: else -> break
			od;
			occupied[p] = task != 0;
			unlock();
			when(task == 0, break);
			inUse = inUse + task;
			assert(inUse <= SIZE);
			race();
			inUse = inUse - task; ended[p]++;
			lock();
			occupied[p] = false;
			race();
			used = used - task; task = 0; /* stock.give */
			wake();
			reviewLines()
		od;
		skip
	}
	od
}

proctype submitter(byte own) {
	LOCALS;
	byte p = own, i;
	atomic {
		for (i : 1 .. TASKS) {
			lock();
			if
			:: task = 1
			:: task = SIZE
			fi;
			if /* makeReady */
			:: len(lineOf[p]) == 0 && allowsNew(task) -> ready[p]!task; task = 0
			:: else -> lineUp()
			fi;
			unlock()
		}
		skip
	}
}

proctype pauser(byte own) {
	LOCALS;
	byte p = own;
	atomic { lock(); paused[p] = true; unlock() }
}

proctype canceller(byte own) {
	LOCALS;
	byte p = own;
	atomic { lock(); when(len(lineOf[p]) > 0, remove(); ended[p]++); unlock() }
}

/* Scheduler.tick, and then the end of the time for which it keeps nothing. */
proctype ticker(byte own) {
	LOCALS;
	byte p = own;
	atomic {
		lock();
		when(inReserved[p], expired[p] = true; decline());
		unlock()
	}
	expired[p] = false
}

init {
	atomic {
		run worker(0); run worker(1); run submitter(0); run submitter(1);
		if
		:: run pauser(1)
		:: run canceller(1)
		:: run ticker(1)
		fi
	}
	timeout;
	assert(ended[0] == TASKS && (ended[1] == TASKS || paused[1]));
	assert(used + reserved + kept == 0)
}
