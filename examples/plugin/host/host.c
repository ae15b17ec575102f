// The host loads the plugin, gives it work, shuts it down and unloads it, over
// and over. It exits with status 1 if a task is lost or a worker is left over.
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "../plugin.h"
#include "os.h"

enum { ROUNDS = 100, WORKERS = 4, TASKS = 200 };

#define CHECK(condition) check(condition, #condition, __LINE__)

static void check(bool ok, const char *condition, int line) {
	if (!ok) {
		fprintf(stderr, "host.c:%d: failed: %s\n", line, condition);
		_Exit(1);
	}
}

// A worker is the state of one thread. It needs no lock, for only that thread
// uses it until the plugin has been shut down.
static struct worker {
	thread thread;
	int tasks;
	bool destroyed;
} workers[WORKERS];

static atomic_int created, met, stopped;
static plugin_shutdown_func plugin_shutdown;

static void *create(void) {
	int n = created++;
	CHECK(n < WORKERS);
	workers[n] = (struct worker){.thread = this_thread()};
	return &workers[n];
}

static void destroy(void *state) {
	struct worker *worker = state;
	CHECK(is_this_thread(worker->thread));
	sleep_ms(2); // a shutdown that does not wait would now be seen to return
	worker->destroyed = true;
}

static void count(void *state, void *arg) {
	struct worker *worker = state;
	CHECK(is_this_thread(worker->thread));
	worker->tasks += *(int *)arg;
}

// Tasks that wait for each other make sure that every worker takes part.
static void meet(void *state, void *arg) {
	for (met++; met < WORKERS;)
		sleep_ms(1);
}

static void shut_down_from_inside(void *state, void *arg) {
	CHECK(plugin_shutdown() == PLUGIN_SELF_JOIN);
	stopped++;
}

// use returns the number of tasks that the workers counted.
static int use(const char *path, bool from_inside) {
	library lib = load(path);
	CHECK(lib != NULL);
	plugin_start_func plugin_start = find(lib, "plugin_start");
	plugin_submit_func plugin_submit = find(lib, "plugin_submit");
	plugin_shutdown = find(lib, "plugin_shutdown");
	CHECK(plugin_start && plugin_submit && plugin_shutdown);

	int one = 1;
	created = met = 0;
	CHECK(plugin_start(WORKERS, create, destroy) == PLUGIN_OK);
	for (int i = 0; i < WORKERS; i++)
		CHECK(plugin_submit(meet, NULL) == PLUGIN_OK);
	for (int i = 0; i < TASKS; i++)
		CHECK(plugin_submit(count, &one) == PLUGIN_OK);
	if (from_inside) {
		int before = stopped;
		CHECK(plugin_submit(shut_down_from_inside, NULL) == PLUGIN_OK);
		while (stopped == before)
			sleep_ms(1);
		CHECK(plugin_submit(count, &one) == PLUGIN_STOPPED);
	}
	CHECK(plugin_shutdown() == PLUGIN_OK);

	int tasks = 0;
	CHECK(created == WORKERS);
	for (int i = 0; i < WORKERS; i++) {
		CHECK(has_ended(workers[i].thread));
		CHECK(workers[i].destroyed);
		forget(workers[i].thread);
		tasks += workers[i].tasks;
	}
	CHECK(tasks == TASKS);
	CHECK(unload(lib));
	return tasks;
}

int main(int argc, char **argv) {
	if (argc != 2) {
		fprintf(stderr, "usage: host PLUGIN\n");
		return 2;
	}
	int tasks = 0;
	for (int round = 0; round < ROUNDS; round++)
		tasks += use(argv[1], round % 2);
	printf("%d loads, %d tasks, %d shutdowns from inside a task\n", ROUNDS, tasks, stopped);
	return 0;
}
