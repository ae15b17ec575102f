package profile_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/profile"
)

// pageWords returns the words of a page's body, up to its scripts.
func pageWords(t *testing.T, p *profile.Profile) string {
	_, body, _ := strings.Cut(output(t, p.WriteHTML), "</style>")
	body, _, _ = strings.Cut(body, "<script")
	return words(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(body, " "))
}

func TestHeadlineCountsEveryOutcome(t *testing.T) {
	p := healthy()
	p.Names[0].Totals = profile.Totals{Tasks: 100, Running: 1, ByCallers: 2, Failed: 3, Panicked: 4, Skipped: 5, Dropped: 6, Retried: 7}
	headline, _, _ := strings.Cut(output(t, p.WriteText), "\n")
	equal(t, "headline", headline,
		"Profile: 100 tasks in 1s (1 still running, 2 run by callers, 3 failed, 4 panicked), 5 skipped, 6 dropped, 7 retried, GOMAXPROCS 4")
	contains(t, pageWords(t, p), "Tasks By callers Failed Retried Never ran Busy", "step cpu 100 2 7 7 11 0s")
}

func TestPhaseIsListedUnderItsParentAndCountsTowardIt(t *testing.T) {
	p := healthy()
	p.Phases = append(p.Phases,
		profile.Phase{Name: "link", Parent: profile.None},
		profile.Phase{Name: "work-io", Parent: 0, Scopes: 3, Wall: 500 * ms, Tasks: 7, Busy: time.Second})
	text := output(t, p.WriteText)
	contains(t, text, "\n  work-io ×3 ")
	contains(t, words(text), "work 1s 107 5s 5.0 - 4s 0B 0B 0s on cpu 100 4s 4 of 4 4.0 work-io ×3 500ms 7 1s 2.0 - - - - - link 0s 0 0s - -")
	contains(t, pageWords(t, p), "Phase Within Start", "work-io ×3 work 0s 500ms 7 1s 2.0")
}

func TestWorkersPastTheCapAreShownAsMore(t *testing.T) {
	p := healthy()
	p.Workers[0].Merged = true
	contains(t, squeezed(t, p), "4+ of 4")
}

func TestWorkersAreNotSaidToBeOfALowerLimit(t *testing.T) {
	p := healthy()
	p.Pools[0].Limit = 2
	contains(t, squeezed(t, p), "on cpu 100 4s 4 4.0")
}

func TestPageShowsThreadsAndAPoolWithNoLimit(t *testing.T) {
	p := healthy()
	p.Pools[0].Limit, p.Workers[0].Thread = 0, 12345
	contains(t, pageWords(t, p), "cpu none 0 -", "cpu-1 cpu 12345 25")
}

func TestTextCountsThePoolsThatItLeavesOut(t *testing.T) {
	p := healthy()
	for i := range 22 {
		p.Pools = append(p.Pools, profile.Pool{Name: fmt.Sprint("p", i)})
		p.Shares = append(p.Shares, profile.Share{Pool: i + 1, Worker: profile.None, Tasks: 1})
	}
	text := output(t, p.WriteText)
	equal(t, "counts, under the phase and in the table of pools", strings.Count(text, "and 3 more"), 2)
	equal(t, "gaps left by empty tables", strings.Count(text, "\n\n\n"), 0)
}

func TestRestOfTheWorkersSumsTheirCPUTime(t *testing.T) {
	p := onPool(t, 20, repeat(20, ms)...)
	for i := range p.Workers {
		p.Workers[i].CPU = &profile.CPUTime{User: 2 * ms, Total: 3 * ms}
	}
	contains(t, squeezed(t, p), "the rest 5 5ms 0s 100% 15ms 10ms")
}

func TestPageListsWorkersQueuesAndWaits(t *testing.T) {
	p := healthy()
	p.Queues = []profile.Queue{{Peak: 37, Time: 3 * time.Second}}
	p.Holds = []profile.Hold{{Reason: "delay", Tasks: 2, Time: 2 * time.Second, Longest: time.Second}}
	contains(t, pageWords(t, p), "cpu-4 cpu - 25 1s 0s 100%", "cpu 4 0 37 100", "queued for a worker cpu - 3s - held by Delay cpu 2 2s 1s")
}

func TestReportsSayWhatTheTimelineLacks(t *testing.T) {
	p := healthy()
	p.OmittedSpans, p.OmittedBands, p.OmittedPauses = 100, 2, 3
	for _, report := range []string{output(t, p.WriteText), pageWords(t, p)} {
		contains(t, report, "newest 0 of 100 tasks", "newest 0 of 2 phase bands", "0 of 3 GC pauses")
	}
}
