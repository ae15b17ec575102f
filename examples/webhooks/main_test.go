//go:build unix

package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/examples/internal/maintest"
)

// A child is the program, running in a process of its own.
type child struct {
	*exec.Cmd
	stdout, stderr strings.Builder
}

func start(t *testing.T, stdin string, args ...string) *child {
	t.Helper()
	c := &child{Cmd: maintest.Command(t, args...)}
	c.Stdin, c.Stdout, c.Stderr = strings.NewReader(stdin), &c.stdout, &c.stderr
	if err := c.Start(); err != nil {
		t.Fatal(err)
	}
	return c
}

func (c *child) exits(t *testing.T, status int) {
	t.Helper()
	if err := c.Wait(); c.ProcessState.ExitCode() != status {
		t.Errorf("ended with %v, want status %d:\n%s", err, status, &c.stderr)
	}
}

func TestDemoDeliversEverything(t *testing.T) {
	c := start(t, "", "-backoff", "1ms")
	c.exits(t, 0)
	contains(t, c.stderr.String(), "these events are made up", "429 Too Many Requests", "delivered: 20, not delivered: 0, bad lines: 0")
	equal(t, "undelivered", c.stdout.String(), "")
}

func TestOrderAndLimitsAtFlakyReceivers(t *testing.T) {
	const customers, each = 12, 10
	rc := newReceiver(func(w http.ResponseWriter, _ *http.Request, req request) {
		switch {
		case req.attempt > 1:
		case req.N%5 == 0:
			panic(http.ErrAbortHandler) // drops the connection
		case req.N%3 == 0:
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	hosts := []string{rc.listen(t), rc.listen(t)}
	var text string
	for n := 1; n <= each; n++ {
		for i := range customers {
			text += line(fmt.Sprint("c", i), hosts[i%2], n)
		}
	}
	start(t, text, "-rate", "1000000", "-backoff", "1ms", "-").exits(t, 0)
	for i := range customers {
		customer := fmt.Sprint("c", i)
		equal(t, customer, seen(rc, customer, number), []int{1, 2, 3, 3, 4, 5, 5, 6, 6, 7, 8, 9, 9, 10, 10})
		equal(t, "requests at once for "+customer, rc.mostAtOnce(customer), 1)
	}
	for _, host := range hosts {
		if n := rc.mostAtOnce(host); n < 1 || n > 2 {
			t.Errorf("%s had %d requests at once", host, n)
		}
	}
}

func TestCtrlCListsWhatTheReceiversDidNotTake(t *testing.T) {
	var ready sync.WaitGroup
	ready.Add(2)
	rc := newReceiver(func(w http.ResponseWriter, r *http.Request, req request) {
		if req.Customer == "stuck" && req.N == 3 {
			ready.Done()
			_, _ = io.Copy(io.Discard, r.Body) // only then does the server watch the connection
			hang(w, r, req)
		} else if req.Customer == "well" && req.N == 5 {
			ready.Done()
		}
	})
	host := rc.listen(t)
	path := filepath.Join(t.TempDir(), "events.jsonl")
	if err := os.WriteFile(path, []byte(lines("stuck", host, 5)+"oops\n"+lines("well", host, 5)), 0o666); err != nil {
		t.Fatal(err)
	}
	c := start(t, "", "-drain", "1s", "-timeout", "1h", path)
	ready.Wait()
	if err := c.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	c.exits(t, 1)
	equal(t, "undelivered", c.stdout.String(), line("stuck", host, 3)+line("stuck", host, 4)+line("stuck", host, 5))
	equal(t, "received for stuck", seen(rc, "stuck", number), []int{1, 2, 3})
	equal(t, "received for well", seen(rc, "well", number), []int{1, 2, 3, 4, 5})
	contains(t, c.stderr.String(), "line 6: not a JSON object", "delivered: 7, not delivered: 3, bad lines: 1")
}

func TestCtrlCEndsARunWhoseInputStaysOpen(t *testing.T) {
	arrived := make(chan struct{})
	host := newReceiver(func(http.ResponseWriter, *http.Request, request) { close(arrived) }).listen(t)
	c := &child{Cmd: maintest.Command(t, "-drain", "1h", "-")}
	c.Stdout, c.Stderr = &c.stdout, &c.stderr
	stdin, err := c.StdinPipe()
	if err != nil || c.Start() != nil {
		t.Fatal("it did not start", err)
	}
	fmt.Fprint(stdin, line("a", host, 1))
	<-arrived
	equal(t, "signalling", c.Process.Signal(os.Interrupt), nil)
	c.exits(t, 1)
	contains(t, c.stderr.String(), "interrupted: draining", "listed from line 2 on", "delivered: 1, not delivered: 0, bad lines: 0")
}

func TestHangUpDrainsAndLists(t *testing.T) {
	if signal.Ignored(syscall.SIGHUP) {
		t.Skip("the program would ignore it too, as under nohup")
	}
	arrived := make(chan struct{})
	events := lines("a", newReceiver(func(w http.ResponseWriter, r *http.Request, req request) {
		_, _ = io.Copy(io.Discard, r.Body) // only then does the server watch the connection
		close(arrived)
		hang(w, r, req)
	}).listen(t), 2)
	c := start(t, events, "-drain", "0", "-timeout", "1h", "-")
	<-arrived
	equal(t, "signalling", c.Process.Signal(syscall.SIGHUP), nil)
	c.exits(t, 1)
	equal(t, "undelivered", c.stdout.String(), events)
}

func TestCtrlCDoesNotCutTheListShort(t *testing.T) {
	rc := newReceiver(func(w http.ResponseWriter, _ *http.Request, _ request) { w.WriteHeader(http.StatusGone) })
	events := lines(strings.Repeat("a", 10_000), rc.listen(t), 50) // more than a pipe holds
	c := &child{Cmd: maintest.Command(t, "-rate", "1000000", "-")}
	c.Stdin = strings.NewReader(events)
	stdout, err := c.StdoutPipe()
	if err != nil || c.Start() != nil {
		t.Fatal("it did not start", err)
	}
	list := bufio.NewReader(stdout)
	_, _ = list.Peek(1)
	equal(t, "signalling", c.Process.Signal(os.Interrupt), nil)
	listed, _ := io.ReadAll(list)
	c.exits(t, 1)
	equal(t, "bytes listed", len(listed), len(events))
}

func TestBadLineAloneFailsTheRun(t *testing.T) {
	c := start(t, "oops\n", "-")
	c.exits(t, 1)
	contains(t, c.stderr.String(), "webhooks: line 1: not a JSON object")
}

func TestListThatCannotBeWrittenIsAnError(t *testing.T) {
	rc := newReceiver(func(w http.ResponseWriter, _ *http.Request, _ request) { w.WriteHeader(http.StatusGone) })
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "closing the reader", r.Close(), nil)
	c := &child{Cmd: maintest.Command(t, "-")}
	c.Stdin, c.Stdout, c.Stderr = strings.NewReader(line("a", rc.listen(t), 1)), w, &c.stderr
	equal(t, "starting", errors.Join(c.Start(), w.Close()), nil)
	c.exits(t, 2)
	contains(t, c.stderr.String(), "line 1: not delivered", "the list of undelivered events was not written")
}

func TestListSurvivesTheEndOfWhateverReadsTheLog(t *testing.T) {
	rc := newReceiver(func(w http.ResponseWriter, _ *http.Request, _ request) { w.WriteHeader(http.StatusGone) })
	events := lines("a", rc.listen(t), 2)
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "closing the reader", r.Close(), nil)
	c := &child{Cmd: maintest.Command(t, "-")}
	c.Stdin, c.Stdout, c.Stderr = strings.NewReader(events), &c.stdout, w
	equal(t, "starting", errors.Join(c.Start(), w.Close()), nil)
	c.exits(t, 1)
	equal(t, "undelivered", c.stdout.String(), events)
}

func TestBacklogOfAFileIsNotBoundedByDefault(t *testing.T) {
	equal(t, "for a file and a pipe", []int{backlogFor(input{}), backlogFor(input{endless: true})}, []int{math.MaxInt, 100_000})
}

func TestBacklogFlagBoundsAFileToo(t *testing.T) {
	path := filepath.Join(t.TempDir(), "events.jsonl")
	if err := os.WriteFile(path, []byte(lines("stuck", newReceiver(nil).listen(t), 5)), 0o666); err != nil {
		t.Fatal(err)
	}
	// At this rate nothing starts, so the first event waits and the rest find no room.
	cmd := maintest.Command(t, "-backlog", "1", "-rate", "0.001", path)
	stderr, err := cmd.StderrPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal("it did not start", err)
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	first, _ := bufio.NewReader(stderr).ReadString('\n')
	contains(t, first, errBacklog.Error())
}

func TestLivePageShowsWhoseEventsWait(t *testing.T) {
	arrived, release := make(chan struct{}, 3), make(chan struct{})
	host := newReceiver(func(http.ResponseWriter, *http.Request, request) {
		arrived <- struct{}{}
		<-release
	}).listen(t)
	defer close(release)
	cmd := maintest.Command(t, "-live", "0", "-timeout", "1h", "-")
	cmd.Stdin = strings.NewReader(lines("acme", host, 3))
	stderr, err := cmd.StderrPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal("it did not start", err)
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	first, _ := bufio.NewReader(stderr).ReadString('\n')
	_, port, found := strings.Cut(strings.TrimSpace(first), "http://127.0.0.1:")
	if !found {
		t.Fatalf("it began with %q", first)
	}
	<-arrived
	answer, err := http.Get("http://127.0.0.1:" + port + "?format=text")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = answer.Body.Close() }()
	text, _ := io.ReadAll(answer.Body)
	contains(t, string(text), "(key acme) on webhooks-", "has 1 of the resource host[")
}

func TestBadArgumentIsNamed(t *testing.T) {
	for reason, args := range map[string][]string{
		"-rate must":               {"-rate", "NaN"},
		"from 0.001":               {"-rate", "0"},
		"to 1000000":               {"-rate", "1e10"},
		"-backoff must be above 0": {"-backoff", "0"},
		"usage: webhooks [flags]":  {"-unknown"},
		"-timeout must":            {"-timeout", "0"},
		"-attempts must":           {"-attempts", "0"},
		"-backoff must":            {"-backoff", "1h"},
		"-backlog must":            {"-backlog", "0"},
		"-drain must":              {"-drain", "-1s"},
		"-live: ":                  {"-live", "70000"},
		"after the flags":          {"-", "-rate", "5"},
		"FILE is empty":            {""},
		"is a directory":           {t.TempDir()},
		"missing.jsonl":            {filepath.Join(t.TempDir(), "missing.jsonl")},
	} {
		c := start(t, "", args...)
		c.exits(t, 2)
		contains(t, c.stderr.String(), reason)
	}
}
