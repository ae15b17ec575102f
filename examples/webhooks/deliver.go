package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"
)

// inputGrace is how long an interrupted run goes on reading an endless input.
const inputGrace = 500 * time.Millisecond

// A result is an event with what went wrong, in reading or in delivering it.
type result struct {
	event
	err error
}

// A report accounts for every line of a run.
type report struct {
	delivered, bad int
	undelivered    []event
	unreadFrom     int // the first line of an input that was left open, or 0
}

// deliver sends the events of in until all have ended, or until a signal has come
// and the time to drain is over. It logs each failure as it happens.
func deliver(d *dispatcher, in input, signals <-chan os.Signal, drain time.Duration, log *log.Logger) report {
	// Until tallied closes, only this goroutine touches r.
	var r report
	results, tallied := make(chan result), make(chan struct{})
	go func() {
		defer close(tallied)
		for res := range results {
			r.add(res, log)
		}
	}()

	// A read cannot be interrupted, so it has a goroutine to itself.
	lines := make(chan result)
	go func() {
		defer close(lines)
		for e, err := range readEvents(in) {
			lines <- result{e, err}
		}
	}()

	// After a signal the pool refuses events, so reading on puts them in the report.
	giveUp := make(chan struct{})
	go func() {
		select {
		case <-d.pool.Done():
		case <-signals:
			d.pool.Stop()
			log.Printf("interrupted: draining for up to %v", drain)
			drainFor(d, drain, signals)
			if in.endless {
				time.Sleep(inputGrace)
				close(giveUp)
			}
		}
	}()

	unreadFrom := sendAll(d, lines, results, giveUp)
	d.drain(context.Background())
	close(results)
	<-tallied
	r.unreadFrom = unreadFrom
	return r
}

// sendAll returns 0 at the end of lines, or on giveUp the number of the next one.
func sendAll(d *dispatcher, lines <-chan result, results chan<- result, giveUp <-chan struct{}) (unreadFrom int) {
	for next := 1; ; {
		select {
		case <-giveUp:
			return next
		case l, ok := <-lines:
			if !ok {
				return 0
			}
			if next = l.line + 1; l.err != nil {
				results <- l
				continue
			}
			d.send(context.Background(), l.event, func(err error) { results <- result{l.event, err} })
		}
	}
}

// drainFor drains d until the limit or another signal.
func drainFor(d *dispatcher, limit time.Duration, signals <-chan os.Signal) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	go func() {
		select {
		case <-signals:
			cancel()
		case <-ctx.Done():
		}
	}()
	d.drain(ctx)
}

func (r *report) add(res result, log *log.Logger) {
	switch {
	case res.err == nil:
		r.delivered++
	case res.json == nil:
		r.bad++
		log.Printf("line %d: %v", res.line, res.err)
	default:
		r.undelivered = append(r.undelivered, res.event)
		log.Printf("line %d: not delivered to %q: %s", res.line, res.customer, printable(res.err.Error()))
	}
}

// printable keeps a receiver's words, such as a name in its certificate, from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func (r report) complete() bool { return len(r.undelivered) == 0 && r.bad == 0 && r.unreadFrom == 0 }

// print lists the undelivered events on out, in the order of the input.
func (r report) print(out io.Writer, log *log.Logger) error {
	slices.SortFunc(r.undelivered, func(a, b event) int { return cmp.Compare(a.line, b.line) })
	w := bufio.NewWriter(out)
	for _, e := range r.undelivered {
		fmt.Fprintf(w, "%s\n", e.json)
	}
	err := w.Flush()
	if r.unreadFrom > 0 {
		log.Printf("the input is still open: nothing is delivered or listed from line %d on", r.unreadFrom)
	}
	log.Printf("delivered: %d, not delivered: %d, bad lines: %d", r.delivered, len(r.undelivered), r.bad)
	if err != nil {
		return errors.Join(errors.New("the list of undelivered events was not written"), err)
	}
	return nil
}
