//go:build unix

package main

import (
	"encoding/json"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin/bobbin/examples/internal/maintest"
)

func TestMain(m *testing.M) { maintest.Run(m, main) }

// A record is a line of the server's log.
type record struct {
	Msg, Address, Live, Task, Stack, Cause string
	Job                                    int
}

// A child is the server, running in a process of its own.
type child struct {
	t         *testing.T
	cmd       *exec.Cmd
	url, live string
	client    *http.Client
	draining  chan struct{}
	log       chan []record // sent when the process has closed its log
}

func start(t *testing.T, budget string) *child {
	t.Helper()
	c := &child{
		t: t, cmd: maintest.Command(t, "-port", "0", "-budget", budget),
		// Without keep-alives no spare connection is dialled, for the server to wait on.
		client:   &http.Client{Transport: &http.Transport{DisableKeepAlives: true}},
		draining: make(chan struct{}), log: make(chan []record, 1),
	}
	stderr, err := c.cmd.StderrPipe()
	if err == nil {
		err = c.cmd.Start()
	}
	var first record
	lines := json.NewDecoder(stderr)
	if err == nil {
		err = lines.Decode(&first)
	}
	if err != nil || !strings.HasPrefix(first.Address, "127.0.0.1:") {
		t.Fatalf("the server began with %+v, %v", first, err)
	}
	c.url, c.live = "http://"+first.Address, first.Live
	go func() { c.log <- c.readLog(lines, stderr) }()
	return c
}

func (c *child) readLog(lines *json.Decoder, stderr io.Reader) (log []record) {
	for {
		var r record
		if lines.Decode(&r) != nil {
			if rest, _ := io.ReadAll(io.MultiReader(lines.Buffered(), stderr)); strings.TrimSpace(string(rest)) != "" {
				log = append(log, record{Msg: "not JSON", Stack: string(rest)})
			}
			return log
		}
		if r.Msg == "draining" {
			close(c.draining)
		}
		log = append(log, r)
	}
}

// call returns the status and the number in the answer, or 0 if none came.
func (c *child) call(method, path string) (status, number int) {
	req, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, nil)
	if err != nil {
		panic(err)
	}
	resp, err := c.client.Do(req)
	if err != nil {
		return 0, 0
	}
	defer func() { _ = resp.Body.Close() }()
	body, _ := io.ReadAll(resp.Body)
	number, _ = strconv.Atoi(strings.TrimSpace(string(body)))
	return resp.StatusCode, number
}

func (c *child) want(method, path string, want int) (number int) {
	c.t.Helper()
	status, number := c.call(method, path)
	if status != want {
		c.t.Fatalf("%s %s: status %d, want %d", method, path, status, want)
	}
	return number
}

func (c *child) livePage(query string) string {
	c.t.Helper()
	answer, err := c.client.Get(c.live + query)
	if err != nil {
		c.t.Fatal(err)
	}
	defer func() { _ = answer.Body.Close() }()
	page, _ := io.ReadAll(answer.Body)
	return string(page)
}

func (c *child) terminate() {
	if err := c.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		c.t.Error(err)
	}
}

// wait returns the log by message, once the server has exited with status.
func (c *child) wait(status int) map[string][]record {
	c.t.Helper()
	log := map[string][]record{}
	for _, r := range <-c.log {
		log[r.Msg] = append(log[r.Msg], r)
	}
	if err := c.cmd.Wait(); c.cmd.ProcessState.ExitCode() != status || log["not JSON"] != nil {
		c.t.Fatalf("the server ended with %v, want status %d; log: %+v", err, status, log)
	}
	return log
}

// terminateUnderLoad sends SIGTERM once jobs are being refused for want of room,
// keeps posting until the server is gone, and returns the jobs that it accepted.
func (c *child) terminateUnderLoad(work string) (accepted []int) {
	var mu sync.Mutex
	var clients sync.WaitGroup
	terminate := sync.OnceFunc(c.terminate)
	for range 8 {
		clients.Go(func() {
			for {
				switch status, id := c.call("POST", "/jobs?work="+work); status {
				case http.StatusAccepted:
					mu.Lock()
					accepted = append(accepted, id)
					mu.Unlock()
				case http.StatusServiceUnavailable:
					terminate()
					time.Sleep(time.Millisecond) // spare the machine's ports
				case 0:
					return
				default:
					c.t.Errorf("status %d under load", status)
				}
			}
		})
	}
	clients.Wait()
	return accepted
}

// wantAccounted checks that the log ends each accepted job once, and no other.
func wantAccounted(t *testing.T, accepted []int, log map[string][]record) {
	t.Helper()
	ends := map[int]int{}
	for _, r := range append(log["job done"], log["job lost"]...) {
		ends[r.Job]++
	}
	for _, id := range accepted {
		if ends[id] != 1 {
			t.Errorf("job %d ended %d times", id, ends[id])
		}
	}
	if len(ends) != len(accepted) || len(accepted) < stageQueue {
		t.Errorf("%d jobs were accepted and %d ended", len(accepted), len(ends))
	}
}

func TestSIGTERMUnderLoadFinishesEveryJob(t *testing.T) {
	c := start(t, "1m")
	accepted := c.terminateUnderLoad("60ms")
	log := c.wait(0)
	wantAccounted(t, accepted, log)
	if lost := log["job lost"]; lost != nil {
		t.Errorf("lost jobs: %+v", lost)
	}
}

func TestSIGTERMPastTheBudgetReportsEveryJob(t *testing.T) {
	c := start(t, "50ms")
	slow := c.want("POST", "/jobs?work=1h", http.StatusAccepted)
	for !strings.Contains(c.livePage("?format=text&stacks=1"), ".simulate") {
		time.Sleep(time.Millisecond) // spare the machine's ports
	}
	accepted := append(c.terminateUnderLoad("200ms"), slow)
	log := c.wait(1)
	wantAccounted(t, accepted, log)
	for _, r := range log["job lost"] {
		if !strings.Contains(r.Cause, errOutOfTime.Error()) && !strings.Contains(r.Cause, "stopped") {
			t.Errorf("job %d was lost to %q", r.Job, r.Cause)
		}
	}
	if !slices.ContainsFunc(log["task stuck"], func(r record) bool {
		return r.Task == "job "+strconv.Itoa(slow) && strings.Contains(r.Stack, ".simulate")
	}) {
		t.Errorf("job %d is not among the stuck tasks: %+v", slow, log["task stuck"])
	}
}

func TestRefusesWorkWhileDrainingAndDiesOfASecondSignal(t *testing.T) {
	c := start(t, "1h")
	c.want("POST", "/jobs?work=1h", http.StatusAccepted)
	c.terminate()
	<-c.draining
	// The log line comes just before the stop, which reaches one pool after another.
	for status := http.StatusOK; status == http.StatusOK; {
		status, _ = c.call("GET", "/quote?work=0")
	}
	for status := http.StatusAccepted; status == http.StatusAccepted; {
		status, _ = c.call("POST", "/jobs?work=0")
	}
	c.want("GET", "/quote?work=0", http.StatusServiceUnavailable)
	c.want("POST", "/jobs?work=0", http.StatusServiceUnavailable)
	c.terminate()
	c.wait(-1)
}

func TestLivePageIsOnALoopbackPortOfItsOwn(t *testing.T) {
	c := start(t, "1ms")
	if !strings.HasPrefix(c.live, "http://127.0.0.1:") || c.live == c.url {
		t.Fatalf("the page is at %q, and the service at %q", c.live, c.url)
	}
	c.want("POST", "/jobs?work=1h", http.StatusAccepted)
	if page := c.livePage(""); !strings.Contains(page, "server-render") {
		t.Errorf("the page is:\n%s", page)
	}
	c.terminate()
	c.wait(1)
}
