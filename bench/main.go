// Bench measures bobbin beside its peers and prints Markdown tables.
// The method is in docs/benchmarks.md; row.go shows how to add a row.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/pprof"
	"strings"
	"time"
)

var (
	pattern    = flag.String("run", "", "run only the rows whose \"table/row\" name matches `regexp`")
	rounds     = flag.Int("rounds", 7, "take the median of `n` rounds")
	solo       = flag.Bool("solo", false, "run bobbin's side only, for tuning")
	list       = flag.Bool("list", false, "list the rows and run nothing")
	cpuProfile = flag.String("cpuprofile", "", "run all the rows in this process, and write a CPU profile to `file`")
	against    = flag.String("against", "", "compare bobbin's figures with those of `program`, another build of bench")
	step       = flag.Float64("step", 0, "for bench's own use: take a step of arithmetic to last `ns`, and do not calibrate")
	child      = flag.Bool("child", false, "for bench's own use: run one row and print its figures as JSON")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
}

func run() (err error) {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: choose rows with -run", flag.Arg(0))
	}
	if *rounds < 1 {
		return errors.New("-rounds must be at least 1")
	}
	if *against != "" && *cpuProfile != "" {
		return errors.New("-against measures in other processes, which -cpuprofile cannot see")
	}
	chosen, err := choose(*pattern)
	if err != nil {
		return err
	}
	if *list {
		for _, tab := range chosen {
			for _, r := range tab.rows {
				fmt.Println(tab.fullName(r))
			}
		}
		return nil
	}
	if *child {
		return runAsChild(chosen[0].rows[0])
	}
	if *cpuProfile != "" {
		f, createErr := os.Create(*cpuProfile)
		if createErr != nil {
			return createErr
		}
		defer func() { err = errors.Join(err, f.Close()) }()
		if err := pprof.StartCPUProfile(f); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	return runTables(chosen)
}

// choose returns the tables cut down to the rows that match pattern, and with
// -solo to bobbin's side of them.
func choose(pattern string) ([]table, error) {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("-run: %w", err)
	}
	var chosen []table
	for _, tab := range tables {
		var rows []row
		for _, r := range tab.rows {
			if *solo {
				r.peers, r.target, r.stretch = nil, target{}, target{}
			}
			if re.MatchString(tab.fullName(r)) {
				rows = append(rows, r)
			}
		}
		if tab.rows = rows; len(rows) > 0 {
			chosen = append(chosen, tab)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no row matches %q: see -list", pattern)
	}
	return chosen, nil
}

func runTables(chosen []table) error {
	start, startTicks := time.Now(), readTicks()
	fmt.Printf("%s, %s/%s, GOMAXPROCS %d, medians of up to %d rounds. Ratio is the best peer's figure over bobbin's.\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), *rounds)
	var targets, missed int
	var stretches []string
	for _, tab := range chosen {
		fmt.Printf("\n### %s\n\n%s\n", tab.title, tableHead)
		for _, r := range tab.rows {
			res, err := measureRow(tab, r)
			if err != nil {
				return err
			}
			fmt.Println(res.line(res.target, "MISSED"))
			if res.target.met != nil {
				targets++
			}
			if res.misses(res.target) {
				missed++
			}
			if res.stretch.met != nil {
				stretches = append(stretches, res.line(res.stretch, "not yet"))
			}
		}
	}
	if len(stretches) > 0 {
		fmt.Printf("\n### Stretch goals\n\n%s\n%s\n", tableHead, strings.Join(stretches, "\n"))
	}
	fmt.Printf("\n%d of %d targets met, in %v.\n", targets-missed, targets, time.Since(start).Round(time.Second))
	if share, ok := readTicks().stolenSince(startTicks); ok {
		fmt.Printf("The hypervisor withheld %.0f%% of the CPU time meanwhile.\n", 100*share)
	}
	return nil
}

func measureRow(tab table, r row) (result, error) {
	if *against != "" {
		return compareRow(tab.fullName(r), r, *against)
	}
	if *cpuProfile != "" {
		return result{r, runRow(r, *rounds)}, nil
	}
	m, err := runIsolated(tab.fullName(r))
	return result{r, m}, err
}
