// Package fleet runs copies of the current program as worker processes, for the
// examples, tests and benchmarks of the engines' adapters.
package fleet

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
)

const settingsEnv = "BOBBIN_FLEET_SETTINGS"

// Serve calls work and exits, if [Start] started this process. Otherwise it does
// nothing. The context ends when the process is asked to stop, or its parent is
// gone. work calls [Ready] before it prints anything.
func Serve[S any](work func(stop context.Context, settings S) error) {
	text, ok := os.LookupEnv(settingsEnv)
	if !ok {
		return
	}
	var settings S
	if err := json.Unmarshal([]byte(text), &settings); err != nil {
		log.Fatal(err)
	}
	stop, cancel := signal.NotifyContext(context.Background(), os.Interrupt)
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, os.Stdin) // an error means the same as its end
	}()
	if err := work(stop, settings); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

// Ready lets the parent's [Start] return.
func Ready() { fmt.Println("ready") }

// A Process is a running copy of this program.
type Process struct {
	cmd   *exec.Cmd
	stdin io.Closer
	done  chan struct{}
	err   error // set before done is closed
}

// Start starts a process, whose [Serve] gets settings, and waits until it is
// ready. Each line that it prints from then on goes to heard.
func Start(settings any, heard func(line string)) (*Process, error) {
	text, err := json.Marshal(settings)
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), settingsEnv+"="+string(text))
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	lines := bufio.NewScanner(stdout)
	if !lines.Scan() {
		return nil, errors.Join(errors.New("a worker process ended before it was ready"), cmd.Wait())
	}
	p := &Process{cmd: cmd, stdin: stdin, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		for lines.Scan() {
			heard(lines.Text())
		}
		p.err = cmd.Wait()
	}()
	return p, nil
}

// Stop asks the process to stop, and waits until it has exited and all its lines
// have been heard.
func (p *Process) Stop() error {
	_ = p.stdin.Close() // fails only if the process has exited
	<-p.done
	return p.err
}

// Kill is like Stop, but gives the process no warning: on Unix it sends SIGKILL.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if the process has exited
	<-p.done
}
