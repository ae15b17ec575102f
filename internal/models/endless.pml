/*
 * Tasks that may never return, so that a later claim cannot make up for a lost
 * wake-up. Once nothing can move, no task may wait for a worker or for room that
 * the pool has. If all return, each has ended once.
 */

byte endless;

inline mayNeverReturn() {
	if
	:: skip
	:: endless++;
end_endless:
		false
	fi
}

inline checkAtRest() {
	assert(queued == 0 || endless >= limit);
	assert(len(blocked) == 0 || !hasRoom(queued));
#ifdef FIRST_MEMBER
	assert(!canStart || endless >= limit);
	assert(len(crowd) == 0 || backlogFull);
#endif
	for (n : 1 .. TASKS) { assert(endless > 0 || ended[n] == 1) }
}
