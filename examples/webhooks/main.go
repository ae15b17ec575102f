// Webhooks posts events to customers' endpoints.
//
// Usage:
//
//	webhooks [flags] [FILE]
//
// FILE, or standard input if it is "-", has a JSON object on each line:
//
//	{"customer": "acme", "url": "https://acme.example/hook", "urgent": true, "order": 17}
//
// Only "customer" and "url" are required, in lower case. The whole line is posted.
// With no FILE it makes up events, and posts them to flaky receivers that it
// starts on loopback.
//
// Each customer gets its events in order, one at a time. Among customers, those
// whose next event is urgent go first. A host (a name and a port) gets at most 2
// requests at once, and all requests share one rate. A slow or dead customer
// delays no other, except by its attempts: each takes its turn at the rate, and one
// of its host's two places. So two that hang on one host do delay its other customers,
// and a backlog of urgent events that fail at once can take 31 of every 32 turns.
//
// A timeout, a network error, 408, 429 and 5xx are tried again, with a backoff
// that honours a Retry-After of up to ten minutes. So a receiver may see an event
// twice. When an event is given up, its customer's next one goes ahead, but keeps to
// the same Retry-After: an attempt that would come sooner takes its turn at the rate,
// and fails with no request.
//
// On Ctrl-C, SIGTERM or SIGHUP it accepts no more events, and delivers what it can for
// the time of -drain. A second Ctrl-C ends that at once. It still reads a file to its
// end and lists the rest, however often Ctrl-C is pressed.
//
// At the end, standard output gets the line of each event that was not delivered,
// in order, so it can be the input of another run. Standard error names those
// lines and the bad ones by number, with the reason. The exit status is 1 if there
// are any, and 2 if it could not start or write the list. Send that to a file or to
// "tee -i", since Ctrl-C ends the other programs of a pipeline too.
//
// With -live PORT it serves a page on loopback that shows whose events wait, and why.
//
// It posts to whatever address an event gives. If customers choose those, give
// newDispatcher a transport that keeps them out of your own network.
//
// The part to copy is dispatch.go.
package main

import (
	"context"
	"errors"
	"flag"
	"io"
	"log"
	"math"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

var (
	rate     = flag.Float64("rate", 100, "start at most `N` requests a second")
	timeout  = flag.Duration("timeout", 10*time.Second, "time limit of each attempt")
	attempts = flag.Int("attempts", 5, "give an event up after `N` attempts")
	backoff  = flag.Duration("backoff", 200*time.Millisecond, "wait before the second attempt; it doubles from there")
	backlog  = flag.Int("backlog", 100_000, "refuse a customer's events while `N` of them are waiting; the default is only for a pipe or terminal")
	drain    = flag.Duration("drain", 5*time.Second, "how long to go on delivering after Ctrl-C")
	livePort = flag.Int("live", -1, "serve the live page on this loopback `port`; 0 picks a free one, and -1 none")
)

var stopSignals = []os.Signal{os.Interrupt, syscall.SIGTERM}

func main() {
	log.SetFlags(0)
	log.SetPrefix("webhooks: ")
	flag.Usage = func() {
		log.Print("usage: webhooks [flags] [FILE]\nA FILE of - is standard input. With no FILE it posts made-up events.")
		flag.PrintDefaults()
	}
	flag.Parse()
	complete, err := run()
	if err != nil {
		log.Print(err)
		os.Exit(2)
	}
	if !complete {
		os.Exit(1)
	}
}

func run() (complete bool, err error) {
	if err := checkFlags(); err != nil {
		return false, err
	}
	in, closeInput, err := open(flag.Arg(0))
	if err != nil {
		return false, err
	}
	defer closeInput()

	// The pool's context does not end on a signal: that would abort it, and a
	// signal should drain.
	ctx := context.Background()
	if *livePort != -1 {
		var stop func()
		if ctx, stop, err = serveLive(ctx, *livePort); err != nil {
			return false, err
		}
		defer stop()
	}
	d, err := newDispatcher(ctx, http.DefaultTransport, limits{
		rate: perSecond(*rate),
		// With a worker for each request that can start within one timeout, receivers
		// that hang cannot take them all. Workers start only when they are needed.
		inFlight: int(min(math.Ceil(*rate*timeout.Seconds())+2, 10_000)),
		backlog:  backlogFor(in), timeout: *timeout, attempts: *attempts, firstWait: *backoff,
	})
	if err != nil {
		return false, err
	}
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, stopSignals...) // for good, so that none cuts the list short
	r := deliver(d, in, signals, *drain, log.Default())
	return r.complete(), r.print(os.Stdout, log.Default())
}

// backlogFor sets no bound for a file unless asked to. A file is read far faster than
// it is delivered, and its refused events would stay in memory for the list anyway.
func backlogFor(in input) int {
	bounded := in.endless
	flag.Visit(func(f *flag.Flag) { bounded = bounded || f.Name == "backlog" })
	if bounded {
		return *backlog
	}
	return math.MaxInt
}

func checkFlags() error {
	switch {
	case flag.NArg() > 1:
		return errors.New("give one FILE, after the flags")
	case flag.NArg() == 1 && flag.Arg(0) == "":
		return errors.New("the name of FILE is empty")
	case !(*rate >= 0.001 && *rate <= 1e6):
		return errors.New("-rate must be from 0.001 to 1000000")
	case *timeout <= 0:
		return errors.New("-timeout must be above 0")
	case *attempts < 1:
		return errors.New("-attempts must be at least 1")
	case *backoff <= 0 || *backoff > longestWait:
		return errors.New("-backoff must be above 0 and at most " + longestWait.String())
	case *backlog < 1:
		return errors.New("-backlog must be at least 1")
	case *drain < 0:
		return errors.New("-drain must not be negative")
	}
	return nil
}

// An input is a source of lines.
type input struct {
	io.Reader
	endless bool // it may never end, as with a pipe or a terminal
}

func open(path string) (in input, closeInput func(), err error) {
	f := os.Stdin
	switch path {
	case "":
		log.Print("no FILE, so these events are made up; give - to read standard input")
		events, stop := startDemo()
		return input{Reader: events}, stop, nil
	case "-":
	default:
		if f, err = os.Open(path); err != nil {
			return input{}, nil, err
		}
	}
	info, err := f.Stat()
	if err == nil && info.IsDir() {
		return input{}, nil, errors.Join(errors.New(f.Name()+" is a directory: give a file of JSON lines"), f.Close())
	}
	return input{f, err != nil || !info.Mode().IsRegular()}, func() { _ = f.Close() }, nil
}

// ticks is a limiter that needs no other module. After a lull it lets two
// requests through together.
type ticks <-chan time.Time

func perSecond(n float64) ticks { return time.Tick(time.Duration(float64(time.Second) / n)) }

func (t ticks) Wait(ctx context.Context) error {
	select {
	case <-t:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
