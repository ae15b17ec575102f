/*
 * A worker, for a model that has included sched.pml and defined runTask(), which
 * runs the local variable task: worker.go in internal/sched, and in the root.
 */

inline endTask() { ended[task]++; assert(ended[task] == 1 && verdict[task] == accepted) }

inline search() {
	lock();
	if
	:: state[me] == leaving || dismissed || overstaffed -> state[me] = leaving
	:: else ->
		state[me] = searching;
		if
		:: len(blocked) > 0 && queued == 0 -> admitBlocked()
		:: laneListed || len(blocked) == 0 || queued > 0
		fi;
		claim();
		state[me] = (task != 0 -> occupied : idle)
	fi;
	exits = state[me] == leaving;
#ifdef SUMMON_ONLY_ONE /* planted: a worker that has found a task does not summon the next */
	publish(); mu = false
#else
	unlock()
#endif
}

/* Finishes task, and may claim the next from the same source. */
inline keepToSource() {
	if
#ifdef FIRST_MEMBER
	:: isMember(task) ->
		do
		::	serve();
			if
			:: task == 0 && !waited -> waited = true /* waitForMore */
			:: waited = false; break
			fi
		od
#endif
	:: task == JOB -> task = 0
	:: else -> task = 0; raceAbort(); when(!nodeEnded, tryPop())
	fi
}

proctype worker(bit me) {
	LOCALS;
	bool exits, waited;
#ifdef TASK_LOCALS
	TASK_LOCALS;
#endif
end_unborn:
	atomic {
end_asleep:
		do
		:: state[me] == searching || state[me] == leaving || handed[me] != 0 ->
			when(!nodeEnded, task = handed[me]; handed[me] = 0); /* Worker.Sleep */
			do
			:: task != 0 -> runTask(); keepToSource()
			:: else -> search(); when(task == 0, break)
			od;
			if
			:: exits -> /* Scheduler.End */
				lock();
				state[me] = 0; exits = false;
#ifdef SILENT_END /* planted: a place that comes free is not offered to the work that waits */
				mu = false
#else
				unlock()
#endif
			:: else
			fi
		od
	}
}
