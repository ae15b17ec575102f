/* The queue, for sched.pml: queue.go in internal/sched, and internal/ring. */

#ifndef JOB
#define JOB 0
#endif

byte cell[TASKS]; /* 0 while half written */
byte head, tail, credit;
bool sealed = true;
bool jobQueued; /* guarded by mu */

#define queued (tail - head + jobQueued)
#define published (head < tail && cell[head] != 0)
#define raceProducers() raceIf(credit > 0)
#define raceConsumers() raceIf(!sealed && count(occupied) > 0)

inline reserveAndPublish(t) {
	credit--; n = tail; tail++; verdict[t] = accepted;
	race();
	cell[n] = t; n = 0
}

inline tryPop() {
	race();
	when(!sealed && published, takeHead())
}

inline takeHead() { task = cell[head]; cell[head] = 0; head++ }

/* The rest is for the lock holder. */

inline revoke() { raceProducers(); credit = 0 }

inline seal(on) { when(sealed != (on), raceIf(count(occupied) > 0); sealed = !sealed) }

/* Leaves the length in n. */
inline queueLen() {
	raceProducers();
	n = tail;
	raceConsumers();
	n = (n > head -> n - head : 0) + jobQueued
}

inline push(t) {
	assert(credit == 0);
	if
	:: t == JOB -> jobQueued = true
	:: else -> raceConsumers(); cell[tail] = t; tail++
	fi;
	verdict[t] = accepted; queueListed = true
}

/* Waits for a cell that is half written, and leaves task at 0 if there is none. */
inline pop() {
	raceConsumers();
	if
	:: published -> takeHead()
	:: jobQueued -> jobQueued = false; task = JOB
	:: queued == 0
	fi
}

/* Leaves in n how many tasks could start. */
inline queueRunnable() {
	raceAbort();
	if
	:: nodeEnded -> revoke()
	:: else ->
		queueLen();
#if defined(NO_SECOND_LOOK) /* planted: it misses a push between its look and the revoke */
		when(n == 0, revoke())
#elif !defined(KEEP_CREDIT) /* planted: submits go on without the lock, and so summon nobody */
		when(n == 0, revoke(); queueLen())
#endif
	fi;
	queueListed = n > 0
}
