// What the host needs from Linux or Windows.
#include <stdbool.h>

#ifdef _WIN32
#include <windows.h>

typedef HMODULE library;
static library load(const char *path) { return LoadLibraryA(path); }
static void *find(library lib, const char *name) { return (void *)GetProcAddress(lib, name); }
static bool unload(library lib) { return FreeLibrary(lib); }

typedef HANDLE thread;
static thread this_thread(void) { return OpenThread(SYNCHRONIZE | THREAD_QUERY_INFORMATION, FALSE, GetCurrentThreadId()); }
static bool is_this_thread(thread t) { return GetThreadId(t) == GetCurrentThreadId(); }
static bool has_ended(thread t) { return WaitForSingleObject(t, 0) == WAIT_OBJECT_0; }
static void forget(thread t) { CloseHandle(t); }
static void sleep_ms(int ms) { Sleep(ms); }

#else
#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef void *library;
static library load(const char *path) { return dlopen(path, RTLD_NOW); }
static void *find(library lib, const char *name) { return dlsym(lib, name); }
static bool unload(library lib) { return dlclose(lib) == 0; }

typedef long thread;
static thread this_thread(void) { return syscall(SYS_gettid); }
static bool is_this_thread(thread t) { return t == this_thread(); }
static bool has_ended(thread t) { return syscall(SYS_tgkill, getpid(), t, 0) != 0 && errno == ESRCH; }
static void forget(thread t) { (void)t; }
static void sleep_ms(int ms) { usleep(ms * 1000); }

#endif
