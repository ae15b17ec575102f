/*
 * The claim on a future. A worker, two waiters inside tasks, a cancellation, an
 * abort and DropOldest all want the one job, while Submit is still queueing it.
 *
 *   future.go  Pool.submitJob, job.Ended
 *   wait.go    job.await
 *   runner.go  runner.run
 *   Scheduler.Withdraw, Drop, Job.claim and Runner.claimJob, in internal/sched
 *
 * Jobs enter and leave the queue only under Scheduler.mu, so each stay under that
 * lock is one step. Any of the rivals may never come.
 *
 * The future settles at most once, and not while its task runs. It does settle
 * if anyone comes, a cancellation with no worker included. A task whose context
 * ended while it was queued never starts.
 */

bool ctxEnded;  /* the job's node has been marked */
bool poolEnded; /* and the pool's */
bool returned;  /* Submit has */
bool listed;    /* Job.entry; guarded by Scheduler.mu */

bool running;
byte runs, settles;
bool doomed; /* its context ended while it was in the queue */
bool owed;   /* somebody has come who must see it settled */

inline settle() { atomic { settles++; assert(settles == 1 && !running) } }

inline take(allowed) {
#ifdef LOOK_THEN_TAKE /* planted: finding the job and removing it are two steps */
	mine = listed && allowed;
	listed = listed && !mine
#else
	atomic { mine = listed && allowed; listed = listed && !mine }
#endif
}

inline Ended() {
	take(true);
	if
	:: mine -> settle()
	:: else
	fi
}

inline runJob() {
	if
#ifndef NO_LOOK_AT_CLAIM /* planted: the claimer trusts the hook, which may not have fired yet */
	:: ctxEnded || poolEnded
#endif
	:: else ->
		atomic { runs++; running = true; assert(runs == 1 && settles == 0 && !doomed) }
		running = false
	fi;
	settle()
}

/* Marks the job's node and, if this call ended it, fires its hook. */
inline cancel() {
	if
	:: atomic { !ctxEnded -> ctxEnded = true; doomed = listed; owed = true }
		Ended()
	:: else
	fi
}

active proctype submitter() {
	bool mine;
	if
	:: ctxEnded || poolEnded -> settle() /* lost or refused */
	:: else ->
		if
		:: atomic { !poolEnded -> listed = true; doomed = ctxEnded }
#ifndef NO_RECHECK /* planted: a hook that fired before the job was queued is not made up for */
			if
			:: ctxEnded -> Ended()
			:: else
			fi
#endif
		:: else -> settle() /* refused */
		fi
	fi;
	returned = true
}

active proctype worker() {
	bool mine;
	if
	:: atomic { listed && !poolEnded -> owed = true; take(true) }
		if
		:: mine -> runJob()
		:: else
		fi
	:: skip
	fi
}

active [2] proctype waiter() {
	bool mine;
	if
	:: returned ->
		take(!poolEnded);
		if
		:: mine -> runJob()
		:: else
		fi;
		settles > 0 /* a deadlock here is a lost future */
	:: skip
	fi
}

active proctype canceller() {
	bool mine;
	if
	:: cancel()
	:: skip
	fi
}

active proctype displacer() {
	bool mine;
	if
	:: atomic { listed && !poolEnded -> owed = true; take(true) }
		if
		:: mine -> settle()
		:: else
		fi
	:: skip
	fi
}

/* An abort marks the pool and the job, drops the queue, and then fires the job's hook. */
active proctype aborter() {
	bool mine, fires;
	if
	:: atomic { poolEnded = true; owed = true }
		atomic { fires = !ctxEnded; ctxEnded = true }
		take(true);
		if
		:: mine -> settle()
		:: else
		fi;
		if
		:: fires -> Ended()
		:: else
		fi
	:: skip
	fi
}

active proctype inspector() {
	timeout;
	assert(settles == 1 || !owed);
	assert(listed == 1 - settles)
}
