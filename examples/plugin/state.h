// The workers' thread-local state. Calls that can fail return false.
#include <stdbool.h>

#include "plugin.h"

bool state_open(plugin_destroy destroy);
bool state_attach(plugin_create create);
void state_run(plugin_task task, void *arg);
void state_close(void);
