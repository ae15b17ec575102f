// Fmtcheck lists the Go files that are not formatted, as gofmt -l does.
//
// Usage:
//
//	fmtcheck [-j N] [-profile FILE] PATH...
//
// Its standard output and exit status are those of gofmt -l. Standard error
// gets the errors, a progress line if it is a terminal, and a closing report of
// where the time went. Under make -jN it shares make's job slots.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
	"runtime/debug"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/jobserver"
	"github.com/bobbin/bobbin/profile"
)

const (
	exitTrouble     = 2 // as in gofmt, where unformatted files alone are no failure
	exitInterrupted = 130
)

func main() {
	log.SetFlags(0)
	jobs := flag.Uint("j", 0, "check `N` files at once (default: one for each CPU)")
	profilePath := flag.String("profile", "", "save the profile to `FILE`")
	flag.Usage = func() {
		log.Print("usage: fmtcheck [-j N] [-profile FILE] PATH...")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() == 0 {
		flag.Usage()
		os.Exit(exitTrouble)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400) // syntax trees are nearly all garbage, on top of a tiny heap
	}
	os.Exit(run(flag.Args(), int(*jobs), *profilePath))
}

func run(paths []string, jobs int, profilePath string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C kills

	checkers := bobbin.Config{Name: "cpu", Workers: jobs}
	if slots, err := jobserver.FromEnv(); err == nil {
		defer func() {
			if err := slots.Close(); err != nil {
				log.Print("fmtcheck: ", err)
			}
		}()
		checkers.Slots = slots
	} else if !errors.Is(err, jobserver.ErrNoJobserver) {
		log.Print("fmtcheck: not sharing make's job slots: ", err)
	}

	// Each scope is a phase of the profile, and joins the pools made in it.
	ctx, profiler := profile.Start(ctx, profile.Options{})
	var files []file
	var out printer
	err := bobbin.RunScope(ctx, "walk", func(ctx context.Context, _ *bobbin.Scope) (err error) {
		files, err = findFiles(ctx, paths)
		return err
	})
	if err == nil {
		err = bobbin.RunScope(ctx, "check", func(ctx context.Context, _ *bobbin.Scope) error {
			return checkFiles(ctx, checkers, files, &out)
		})
	}
	log.Printf("fmtcheck: %d of %d files checked, %d not formatted, %d with errors\n\n",
		out.checked, len(files), out.unformatted, out.failed)

	if err = errors.Join(err, report(profiler.Stop(), profilePath)); err != nil {
		log.Print("fmtcheck: ", err)
	}
	switch {
	case ctx.Err() != nil:
		return exitInterrupted
	case err != nil || out.failed > 0:
		return exitTrouble
	}
	return 0
}

// report prints the profile, and saves it if there is a path.
func report(p *profile.Profile, path string) error {
	if err := p.WriteText(os.Stderr); err != nil || path == "" {
		return err
	}
	var trace bytes.Buffer
	if err := p.WriteTrace(&trace); err != nil {
		return err
	}
	return os.WriteFile(path, trace.Bytes(), 0o666)
}
