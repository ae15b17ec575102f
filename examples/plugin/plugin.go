// Plugin is a shared library that runs a C host's tasks on threads of its own,
// and can promise that those threads are gone before the host moves on.
//
//	go build -buildmode=c-shared -o plugin.so ./examples/plugin
//	cc -o host examples/plugin/host/host.c -ldl
//	./host ./plugin.so
package main

// #include "state.h"
import "C"

import (
	"context"
	"errors"
	"log"
	"sync/atomic"
	"unsafe"

	"github.com/bobbin/bobbin"
)

// running is the pool, from its start until it has been joined.
var running atomic.Pointer[bobbin.Pool]

// plugin_start starts the workers. It must not overlap a call of itself or of
// plugin_shutdown.
//
//export plugin_start
func plugin_start(workers C.int, create C.plugin_create, destroy C.plugin_destroy) C.plugin_status {
	if running.Load() != nil {
		return status(errors.New("already started"))
	}
	if !C.state_open(destroy) {
		return status(errors.New("no thread-local slot is free"))
	}
	pool, err := bobbin.NewPool(context.Background(), bobbin.Config{
		Name:       "plugin",
		Workers:    int(workers),
		MinWorkers: int(workers),
		Thread:     &bobbin.ThreadConfig{},
		WorkerInit: func(context.Context) (state any, cleanup func() error, err error) {
			if !C.state_attach(create) {
				err = errors.New("no state for the worker")
			}
			return nil, nil, err // the OS destroys the state as the thread ends
		},
	})
	if err != nil {
		C.state_close()
	}
	running.Store(pool)
	return status(err)
}

// plugin_submit queues task, and waits for room if it has to.
//
//export plugin_submit
func plugin_submit(task C.plugin_task, arg unsafe.Pointer) C.plugin_status {
	pool := running.Load()
	if pool == nil {
		return C.PLUGIN_STOPPED
	}
	return status(pool.Go(context.Background(), func(context.Context) { C.state_run(task, arg) }))
}

// plugin_shutdown lets the queued tasks finish, and returns once each worker's
// thread has ended and its state has been destroyed. Inside a task it can only
// stop the pool.
//
// Do not call it from DllMain or a static destructor: those hold the loader's
// lock, which a thread may need in order to end.
//
//export plugin_shutdown
func plugin_shutdown() C.plugin_status {
	pool := running.Load()
	if pool == nil {
		return C.PLUGIN_OK
	}
	err := pool.Close()
	if !errors.Is(err, bobbin.ErrSelfJoin) && running.CompareAndSwap(pool, nil) {
		C.state_close()
	}
	return status(err)
}

func status(err error) C.plugin_status {
	switch {
	case err == nil:
		return C.PLUGIN_OK
	case errors.Is(err, bobbin.ErrSelfJoin):
		return C.PLUGIN_SELF_JOIN
	case errors.Is(err, bobbin.ErrStopped):
		return C.PLUGIN_STOPPED
	}
	log.Print("plugin: ", err)
	return C.PLUGIN_FAILED
}

func main() {} // required, and never called
