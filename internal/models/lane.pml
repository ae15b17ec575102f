/*
 * One lane with one backlog, for sched.pml: lane.go, lanetasks.go and join.go
 * in internal/sched. Each stay under Lane.mu is one step. A lone task, the sibling,
 * stands for the lane's other backlogs.
 */

#ifdef FIRST_MEMBER

#ifndef BACKLOG_SIZE
#define BACKLOG_SIZE TASKS
#endif

/* Guarded by Lane.mu. */
chan members = [TASKS] of { byte };
chan crowd = [TASKS] of { byte }; /* the tasks of those who wait for room */
byte running, groupLimit = TASKS;
byte sibling;
bool ready, joiner, flushed, closed;

#define isMember(t) (t >= FIRST_MEMBER)
#define laneHasWork (ready || sibling != 0)
#define canStart (len(members) > 0 && running < groupLimit)
#define backlogFull (len(members) >= BACKLOG_SIZE && !flushed)
#ifdef CLOSE_WHILE_RUNNING /* planted: an empty backlog passes for a finished one */
#define quiet (len(members) == 0)
#else
#define quiet (len(members) == 0 && running == 0)
#endif

inline refresh() {
	ready = canStart;
	when(joiner && quiet, joiner = false; joinerWake = true)
}

inline claimMember() {
	if
	:: canStart ->
		members?task; running++;
#ifndef SILENT_ROOM /* planted: a claim wakes nobody who waits for room */
		when(len(crowd) > 0 && !backlogFull, crowd?_)
#endif
	:: else
	fi
}

inline unlockLane() {
	fresh = canStart && !ready;
	refresh();
	if
	:: laneHasWork && !laneListed -> n = true
#if defined(HELPING) && !defined(IGNORE_HELPERS) /* planted: work in a listed lane wakes no helper */
	:: fresh && laneListed -> race(); n = helping > 0
#endif
	:: else
	fi;
	when(n, n = 0; announce());
	fresh = false
}

inline announce() {
	lock();
	laneListed = laneListed || laneHasWork;
#ifdef HELPING
	when(fresh, wakeHelpers());
#endif
	fresh = false;
	unlock()
}

inline leaveLane() {
#ifdef DELIST_LATE /* planted: finding the lane empty and delisting it are two steps */
	when(!laneHasWork, race(); laneListed = false)
#else
	laneListed = laneListed && laneHasWork
#endif
}

inline claimNext() {
	if
	:: ready -> claimMember(); refresh()
	:: sibling != 0 -> task = sibling; sibling = 0
	:: else
	fi
}

inline claimFromLane() { race(); claimMember(); refresh(); leaveLane() }

/* Finishes task, unless that is 0, and may claim the next. serveSame takes this step or none. */
inline serve() {
#ifdef STALE_SOLO /* planted: it asks whether it may claim before it has the lane's lock */
	race(); n = solo; race();
#else
	race(); n = solo;
#endif
	when(task != 0, running--; task = 0);
	when(n, n = 0; claimNext(); when(task == 0, claimMember()));
#ifdef SILENT_FINISH /* planted: the end of a task is not acted on */
	skip
#else
	unlockLane()
#endif
}

inline finish() { race(); running--; task = 0; unlockLane() }

/* Lane.add, and group.addWhenRoom in the root, for a caller that cannot help. */
inline add(t) {
	do
	::	race();
		if
		:: backlogFull ->
			race(); /* enroll */
			when(backlogFull, crowd!t);
end_crowd:
			!(crowd??[eval(t)])
		:: else -> break
		fi
	od;
	assert(!closed);
	members!t; verdict[t] = accepted;
	unlockLane()
}

/* Finishes task, unless that is 0, and then closes the backlog or may claim the next. */
inline join(help) {
	race();
	when(task != 0, running--; task = 0);
	if
	:: quiet -> closed = true; joiner = false
	:: else -> when(help, claimMember())
	fi;
	unlockLane()
}

/* Leaves n at 0 if there is nothing left to wait for. */
inline enrollJoiner() {
	race();
	joiner = true;
#ifdef ENROLL_BLINDLY /* planted: the last task may have ended since Join looked */
	n = true
#else
	n = !quiet
#endif
}

#endif
