package jobserver_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/internal/testenv"
	"github.com/bobbin/bobbin/jobserver"
)

const (
	makeSlots = 4
	nobody    = 65534
)

// Each recipe runs this test binary as one of the jobs below.
const makefile = `
count: drain abort panic nested
count drain abort panic nested stranger: ; +@BOBBIN_TEST_JOB=$@ "$$BOBBIN_TEST_BINARY"
unmarked: ; @BOBBIN_TEST_JOB=$@ "$$BOBBIN_TEST_BINARY"
`

func TestMain(m *testing.M) {
	job := os.Getenv("BOBBIN_TEST_JOB")
	if job == "" {
		m.Run()
	} else if err := runJob(job); err != nil {
		fmt.Printf("%s: %v\n", job, err)
		os.Exit(1)
	} else if testing.CoverMode() != "" {
		syscall.Exit(0) // any other way out would add a warning about coverage to the job's output
	}
}

// runJob leaves its client open, since Close would return any token that the
// pool had kept by mistake.
func runJob(job string) error {
	if job == "stranger" {
		if err := syscall.Setuid(nobody); err != nil {
			return err
		}
	}
	client, err := jobserver.FromEnv()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	if job == "count" || job == "stranger" {
		return holdEverySlot(ctx, client)
	}

	var panics, started atomic.Int32
	pool, err := bobbin.NewPool(ctx, bobbin.Config{
		Workers: 2 * makeSlots,
		Slots:   client,
		OnPanic: func(context.Context, *bobbin.PanicError) { panics.Add(1) },
		OnDrop:  func(context.Context, bobbin.Dropped) {},
	})
	if err != nil {
		return err
	}
	const tasks = 24
	errAborted := errors.New("aborted")
	task := func(ctx context.Context) {
		work()
		switch n := started.Add(1); {
		case job == "abort" && n == tasks/2:
			pool.Abort(errAborted)
		case job == "panic":
			panic("recovered")
		case job == "nested":
			_, _ = bobbin.Submit(ctx, pool, func(context.Context) (any, error) {
				work()
				return nil, nil
			}).Wait(ctx)
		}
	}
	for range tasks {
		if err := pool.Go(ctx, task); err != nil && job != "abort" {
			return err
		}
	}
	err = pool.Shutdown(ctx)
	switch {
	case job == "abort" && errors.Is(err, errAborted):
		return nil
	case job == "abort", started.Load() != tasks, job == "panic" && panics.Load() != tasks:
		return fmt.Errorf("%d tasks ran and %d panicked: %v", started.Load(), panics.Load(), err)
	}
	return err
}

// work brackets a moment of work on the output that all the jobs share.
func work() {
	fmt.Print("(")
	time.Sleep(time.Millisecond)
	fmt.Print(")")
}

// holdEverySlot finishes only if make has all its tokens.
func holdEverySlot(ctx context.Context, client *jobserver.Client) error {
	for range makeSlots {
		if _, err := client.Acquire(ctx); err != nil {
			return err
		}
	}
	fmt.Print(strings.Repeat("(", makeSlots), strings.Repeat(")", makeSlots))
	return client.Close()
}

func needMake43(t *testing.T) {
	version, _ := exec.Command(testenv.Program(t, "gmake", "make"), "--version").Output()
	if !strings.HasPrefix(string(version), "GNU Make 4.3") {
		t.Skip("the system's make is not 4.3")
	}
}

// make44 returns the path of GNU make 4.4 or later.
func make44(t *testing.T) string {
	program := testenv.Program(t, "make4.4", "gmake", "make")
	if help, _ := exec.Command(program, "--help").Output(); !strings.Contains(string(help), "--jobserver-style") {
		testenv.Missing(t, "GNU make 4.4")
	}
	return program
}

// realMake returns a function that makes a target with GNU make. Unless style
// is empty, that is a make which lets the style of its jobserver be chosen.
func realMake(t *testing.T, style string) func(target string) (output string, err error) {
	program := testenv.Program(t, "gmake", "make")
	args := []string{"-f", "-", fmt.Sprint("-j", makeSlots)}
	if style != "" {
		program = make44(t)
		args = append(args, "--jobserver-style="+style)
	}
	binary, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	// The named pipe goes here, so make has to quote its path.
	dir := filepath.Join(t.TempDir(), `with space\`)
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	return func(target string) (string, error) {
		cmd := exec.CommandContext(t.Context(), program, append(args, target)...)
		cmd.Dir, cmd.Stdin = dir, strings.NewReader(makefile)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + dir, "BOBBIN_TEST_BINARY=" + binary, "GORACE=atexit_sleep_ms=0"}
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
}

func TestJobsShareMakesSlotsAndReturnThem(t *testing.T) {
	for name, style := range map[string]string{"default": "", "pipe": "pipe", "fifo": "fifo"} {
		t.Run(name, func(t *testing.T) {
			output, err := realMake(t, style)("count")
			// Make itself complains if it ends with too few tokens, or too many.
			if err != nil || strings.Trim(output, "()") != "" {
				t.Fatalf("%v\n%s", err, output)
			}
			running, peak := 0, 0
			for _, mark := range output {
				if mark == '(' {
					running++
				} else {
					running--
				}
				peak = max(peak, running)
			}
			if peak != makeSlots {
				t.Errorf("%d tasks ran at once under -j%d", peak, makeSlots)
			}
		})
	}
}

func TestUnmarkedRecipeIsKeptFromThePipe(t *testing.T) {
	t.Run("4.3", func(t *testing.T) {
		needMake43(t)
		if output, err := realMake(t, "")("unmarked"); err == nil || !strings.Contains(output, `lack its "+"`) {
			t.Errorf("%v\n%s", err, output)
		}
	})
	t.Run("4.4", func(t *testing.T) {
		if output, err := realMake(t, "pipe")("unmarked"); err == nil || !strings.Contains(output, jobserver.ErrNoJobserver.Error()) || !strings.Contains(output, `lack its "+"`) {
			t.Errorf("%v\n%s", err, output)
		}
	})
}

func TestJobOfAnotherUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can become another user")
	}
	t.Run("4.3", func(t *testing.T) {
		needMake43(t)
		if output, err := realMake(t, "")("stranger"); err != nil || output != "(((())))" {
			t.Errorf("%v\n%s", err, output)
		}
	})
	for style, want := range map[string]string{"pipe": "(((())))", "fifo": "give it --jobserver-style=pipe"} {
		t.Run(style, func(t *testing.T) {
			if output, err := realMake(t, style)("stranger"); !strings.Contains(output, want) {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
}

// The test's own process stands for a program that a recipe left in the background.
func TestMakeExitsWhileAClientIsOpen(t *testing.T) {
	for name, holdToken := range map[string]bool{"idle": false, "busy": true} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			cmd := exec.CommandContext(ctx, make44(t), "-j2", "-f", os.DevNull, `--eval=all: ; +@echo "$$MAKEFLAGS"; cat`)
			cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + t.TempDir()}
			stdin, err := cmd.StdinPipe()
			check(t, err)
			stdout, err := cmd.StdoutPipe()
			check(t, err)
			check(t, cmd.Start())
			makeflags, err := bufio.NewReader(stdout).ReadString('\n')
			check(t, err)

			c := connect(t, strings.TrimSpace(makeflags))
			releaseOwn, release := acquire(t, c), acquire(t, c)
			if !holdToken {
				release()
			}
			check(t, stdin.Close())
			check(t, cmd.Wait())

			// With make gone, the client goes on with the process's own slot.
			release()
			result := waiter(ctx, c)
			releaseOwn()
			check(t, <-result)
		})
	}
}

func TestBuildScriptSharesCargosSlots(t *testing.T) {
	testenv.SkipUnderRace(t)
	cargo := testenv.Program(t, "cargo")
	binary, err := os.Executable()
	check(t, err)
	dir := t.TempDir()
	for name, text := range map[string]string{
		"Cargo.toml": "[package]\nname = 'job'\nversion = '0.1.0'\n[lib]\npath = 'lib.rs'\n",
		"lib.rs":     "",
		"build.rs": `fn main() {
			let job = std::process::Command::new(env!("BOBBIN_TEST_BINARY")).output().unwrap();
			println!("cargo:warning={}", String::from_utf8_lossy(&job.stdout));
		}`,
	} {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	cmd := exec.CommandContext(t.Context(), cargo, "check", "--offline", "--target-dir=target", fmt.Sprint("-j", makeSlots))
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "MAKEFLAGS=", "BOBBIN_TEST_JOB=count", "BOBBIN_TEST_BINARY="+binary)
	if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), "(((())))") {
		t.Errorf("%v\n%s", err, output)
	}
}
