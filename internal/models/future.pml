/*
 * The claim on a future. A worker, a waiter inside a task, a cancellation, an
 * abort and DropOldest all want the one job, while Submit is still queueing it.
 *
 *   future.go  Pool.submitJob, skipUnqueued, job.await, Ended, loseAndUnlock, runner.runJob
 *   queue.go   queue.push, pop, withdraw
 *   drop.go    Pool.dropQueue; submit.go: admit, displaceOldest
 *   cancel.go  Node.mark and fire, in internal/tree
 *
 * Futures enter and leave the queue only under Pool.mu, so each stay under that
 * lock is one step. Any of the five may never come.
 *
 * The future settles at most once, and not while its task runs. It does settle
 * if anyone comes, a cancellation with no worker included. A task whose context
 * ended while it was queued never starts, and the queue's length stays exact.
 *
 * Switches: NO_RECHECK, STALE_TICKET, NO_LOOK_AT_CLAIM.
 */

bool ctxEnded;  /* the job's node has been marked */
bool poolEnded; /* and the pool's */
bool returned;  /* Submit has */

/* Guarded by Pool.mu. */
bool entry;     /* in the ring, void or not */
bool ticketJob; /* ticket.job != nil */
bool jobTicket; /* job.ticket != nil */
byte voids;

bool running;
byte runs, settles;
bool doomed; /* its context ended while it was in the queue */
bool owed;   /* somebody has come who must see it settled */

inline settle() { atomic { settles++; assert(settles == 1 && !running) } }

inline withdraw(mine) {
	atomic {
		mine = jobTicket;
		if
		:: mine -> jobTicket = false; ticketJob = false; voids++
		:: else
		fi
	}
}

inline pop(mine) {
	mine = entry && ticketJob;
	voids = voids - (entry && !ticketJob);
	entry = false;
#ifndef STALE_TICKET /* planted: a job that has been popped still looks queued */
	jobTicket = jobTicket && !mine
#endif
}

inline Ended() {
	withdraw(mine);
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
	:: atomic { !ctxEnded -> ctxEnded = true; doomed = entry && ticketJob; owed = true }
		Ended()
	:: else
	fi
}

active proctype submitter() {
	bool mine;
	if
	:: ctxEnded || poolEnded -> settle() /* skipUnqueued */
	:: else ->
		if
		:: atomic { !poolEnded -> entry = true; ticketJob = true; jobTicket = true; doomed = ctxEnded }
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
	:: atomic { entry && !poolEnded -> owed = true; pop(mine) }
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
		withdraw(mine);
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
	:: atomic { entry && !poolEnded -> owed = true; pop(mine) }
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
		atomic { pop(mine) }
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
	assert(entry - voids == 1 - settles) /* queue.len */
}
