#include "state.h"

#ifdef _WIN32
#include <windows.h>

// Of Windows' two kinds of thread-local slot, only this one has destructors.
static DWORD key;

bool state_open(plugin_destroy destroy) { return (key = FlsAlloc(destroy)) != FLS_OUT_OF_INDEXES; }
void state_close(void) { FlsFree(key); }
static bool set(void *state) { return FlsSetValue(key, state); }
static void *get(void) { return FlsGetValue(key); }

// Go's runtime has threads of its own that never end, and they would crash if
// FreeLibrary unmapped their code. On Linux, Go's linker sees to this.
__attribute__((constructor)) static void pin_library(void) {
	HMODULE self;
	GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, (LPCWSTR)&key, &self);
}

#else
#include <pthread.h>

static pthread_key_t key;

bool state_open(plugin_destroy destroy) { return pthread_key_create(&key, destroy) == 0; }
void state_close(void) { pthread_key_delete(key); }
static bool set(void *state) { return pthread_setspecific(key, state) == 0; }
static void *get(void) { return pthread_getspecific(key); }

#endif

bool state_attach(plugin_create create) {
	void *state = create();
	return state && set(state);
}

void state_run(plugin_task task, void *arg) { task(get(), arg); }
