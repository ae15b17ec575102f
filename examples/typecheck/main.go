// Typecheck reports the syntax and type errors of Go packages.
//
// Usage:
//
//	typecheck [-j N] [-watch] [-profile FILE] PATTERN...
//
// The patterns are those of go list. Standard output gets the errors, as
// file:line:col: message, sorted. Standard error gets the packages that could not
// be checked, a summary, and a progress line if it is a terminal. The exit status
// is 1 if the packages have errors, and 2 if they could not be listed.
//
// With -watch it runs until interrupted, and after each change checks again what
// that can affect. Test files are not checked.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/profile"
)

const (
	exitErrors      = 1
	exitTrouble     = 2
	exitInterrupted = 130
)

func main() {
	log.SetFlags(0)
	jobs := flag.Uint("j", 0, "check `N` packages at once (default: one for each CPU)")
	watching := flag.Bool("watch", false, "check again whenever a file changes")
	profilePath := flag.String("profile", "", "print where the time went, and save the profile to `FILE`")
	flag.Usage = func() {
		log.Print("usage: typecheck [-j N] [-watch] [-profile FILE] PATTERN...")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() == 0 {
		flag.Usage()
		os.Exit(exitTrouble)
	}
	os.Exit(run(flag.Args(), int(*jobs), *watching, *profilePath))
}

func run(patterns []string, jobs int, watching bool, profilePath string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C kills

	var profiler *profile.Profiler
	if profilePath != "" {
		ctx, profiler = profile.Start(ctx, profile.Options{})
	}
	clean := false
	err := bobbin.RunScope(ctx, "typecheck", func(ctx context.Context, _ *bobbin.Scope) error {
		pool, err := bobbin.NewPool(ctx, bobbin.Config{Name: "cpu", Workers: jobs, Spares: bobbin.Unlimited})
		if err != nil {
			return err
		}
		c := newChecker(pool)
		if watching {
			return watch(ctx, c, patterns)
		}
		pkgs, err := list(ctx, patterns)
		if err == nil {
			clean, err = checkAndPrint(ctx, c, pkgs)
		}
		return err
	})
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	if profiler != nil {
		err = errors.Join(err, saveProfile(profiler.Stop(), profilePath))
	}
	if err != nil {
		log.Print("typecheck: ", err)
	}
	switch {
	case ctx.Err() != nil:
		return exitInterrupted
	case err != nil:
		return exitTrouble
	case !clean:
		return exitErrors
	}
	return 0
}

func saveProfile(p *profile.Profile, path string) error {
	var trace bytes.Buffer
	if err := errors.Join(p.WriteText(os.Stderr), p.WriteTrace(&trace)); err != nil {
		return err
	}
	return os.WriteFile(path, trace.Bytes(), 0o666)
}
