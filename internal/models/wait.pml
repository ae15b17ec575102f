/*
 * Waiters inside tasks, for sched.pml with HELPING: wait.go and helpers.go in internal/sched.
 * There are two waits, one for the future JOB and one for the group, which lies
 * below that future.
 */

#define FOR_JOB 0
#define FOR_GROUP 1

mtype listedIn[2]; /* guarded by mu: helpers, offers or 0 */
bool jobWake;

#define helping ((listedIn[FOR_JOB] == helpers) + (listedIn[FOR_GROUP] == helpers))

inline wakeHelpers() {
	when(listedIn[FOR_JOB] == helpers, listedIn[FOR_JOB] = 0; jobWake = true);
	when(listedIn[FOR_GROUP] == helpers, listedIn[FOR_GROUP] = 0; joinerWake = true)
}

inline returnOffers() {
#ifndef KEEP_OFFERS /* planted: a waiter counts for ever on a worker that took other work */
	if
	:: listedIn[FOR_JOB] == offers && !hasFreeWorker ->
		hasWork();
		if
		:: n > 0 && (jobQueued || laneListed && len(members) > 0 && running < groupLimit) -> n = 0; listedIn[FOR_JOB] = 0; jobWake = true
		:: else -> when(n > 0, n = 0; listedIn[FOR_JOB] = helpers)
		fi
	:: else
	fi
#else
	skip
#endif
}

inline claimJob() { when(jobQueued, jobQueued = false; task = JOB) }

/* The opener looks in its own lane, and another waiter in those that are listed. */
inline claimAwaited(w) {
	when(w == FOR_JOB, claimJob());
#ifdef HELP_NO_DEEPER /* planted: a waiter leaves alone the groups that its future opens */
	when(w == FOR_GROUP, claimFromLane())
#else
	when(task == 0 && (w == FOR_GROUP || laneListed), claimFromLane())
#endif
}

/* Leaves task at 0 if the waiter is to park. */
inline prepareToPark(w, offer) {
	lock();
	if
	:: offer && hasFreeWorker -> listedIn[w] = offers
	:: else ->
#ifdef LOOK_THEN_LIST /* planted: a task that comes between the two is missed by both sides */
		claimAwaited(w);
		when(task == 0, race(); listedIn[w] = helpers)
#else
		listedIn[w] = helpers;
		claimAwaited(w);
		when(task != 0, listedIn[w] = 0)
#endif
	fi;
	unlock()
}

inline unpark(w) { lock(); listedIn[w] = 0; unlock() }
