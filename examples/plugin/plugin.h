// The interface of the plugin, for its Go side and for hosts.
#ifndef PLUGIN_H
#define PLUGIN_H

typedef enum {
	PLUGIN_OK,
	PLUGIN_FAILED,    // the reason is on standard error
	PLUGIN_STOPPED,   // not started, or shutting down
	PLUGIN_SELF_JOIN, // stopped from inside a task: shut down again from outside
} plugin_status;

// Each worker thread has a state. The thread creates it before its first task,
// and destroys it as it ends. A NULL state fails the worker.
typedef void *(*plugin_create)(void);
typedef void (*plugin_destroy)(void *state);
typedef void (*plugin_task)(void *state, void *arg);

// The exports plugin_start, plugin_submit and plugin_shutdown, which are
// described in plugin.go.
typedef plugin_status (*plugin_start_func)(int workers, plugin_create, plugin_destroy);
typedef plugin_status (*plugin_submit_func)(plugin_task, void *arg);
typedef plugin_status (*plugin_shutdown_func)(void);

#endif
