package main

import (
	"fmt"
	"log"
	"os"
	"time"
)

// A printer prints and counts results. One goroutine uses it, so it has no lock.
type printer struct {
	checked, unformatted, failed int

	progress string // the progress line now on the terminal
	shownAt  time.Time
}

func (p *printer) print(f file) {
	p.checked++
	switch {
	case f.err != nil:
		p.failed++
		p.clearProgress()
		log.Print(f.err)
	case f.unformatted:
		p.unformatted++
		p.clearProgress()
		fmt.Println(f.path)
	}
}

func (p *printer) showProgress(total int) {
	if time.Since(p.shownAt) < 100*time.Millisecond {
		return
	}
	p.shownAt = time.Now()
	if info, err := os.Stderr.Stat(); err == nil && info.Mode()&os.ModeCharDevice != 0 {
		p.progress = fmt.Sprintf("checking: %d/%d", p.checked, total)
		fmt.Fprint(os.Stderr, "\r", p.progress)
	}
}

func (p *printer) clearProgress() {
	if p.progress != "" {
		fmt.Fprintf(os.Stderr, "\r%*s\r", len(p.progress), "")
		p.progress = ""
	}
}
