package profile_test

import (
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/profile"
)

// healthy returns a second in which 100 tasks kept four workers and four cores busy.
func healthy() *profile.Profile {
	const s = time.Second
	totals := profile.Totals{Tasks: 100, Busy: 4 * s, Wait: &profile.Distribution{}, Run: &profile.Distribution{Mean: 40 * ms}}
	p := &profile.Profile{
		Start: time.Now(), Wall: s, GOMAXPROCS: 4,
		Phases: []profile.Phase{{
			Name: "work", Parent: profile.None, Scopes: 1, End: s, Wall: s, Tasks: 100, Busy: 4 * s, Longest: "step", LongestBusy: 40 * ms,
			Process: &profile.Process{CPU: &profile.CPUTime{Total: 4 * s}},
		}},
		Pools: []profile.Pool{{Name: "cpu", Limit: 4, End: s, Wall: s, Totals: totals}},
		Names: []profile.TaskName{{Name: "step", Totals: totals}},
	}
	for i := range 4 {
		p.Workers = append(p.Workers, profile.Worker{Name: "cpu-" + string(rune('1'+i)), End: s, Tasks: 25, Busy: s})
		p.Shares = append(p.Shares, profile.Share{Worker: i, Tasks: 25, Busy: s})
	}
	return p
}

func findings(t *testing.T, p *profile.Profile) string {
	t.Helper()
	_, text, _ := strings.Cut(output(t, p.WriteText), "Findings\n")
	return text
}

type edit = func(*profile.Profile)

// checkFinding checks that cause brings a finding about, and that each of cures then ends it.
func checkFinding(t *testing.T, want string, cause edit, cures map[string]edit) {
	t.Helper()
	p := healthy()
	equal(t, "with no cause", findings(t, p), "- Nothing stands out.\n")
	cause(p)
	contains(t, findings(t, p), want)
	for name, cure := range cures {
		p := healthy()
		cause(p)
		cure(p)
		if got := findings(t, p); strings.Contains(got, want) {
			t.Errorf("%s, it still finds:\n%s", name, got)
		}
	}
}

// busyFor has the phase use so many of the workers, for a time each.
func busyFor(p *profile.Profile, workers int, each time.Duration) {
	p.Shares = p.Shares[:workers]
	for i := range p.Shares {
		p.Shares[i].Busy = each
	}
	p.Phases[0].Busy, p.Pools[0].Busy = time.Duration(workers)*each, time.Duration(workers)*each
}

func TestFindingOfIdleWorkers(t *testing.T) {
	checkFinding(t, `of the 4 workers of pool "cpu" busy for 1s.`, func(p *profile.Profile) { busyFor(p, 4, 500*ms) }, map[string]edit{
		"over half busy":                func(p *profile.Profile) { busyFor(p, 4, 501*ms) },
		"busy with other phases":        func(p *profile.Profile) { p.Pools[0].Busy = 3601 * ms },
		"with most work in other pools": func(p *profile.Profile) { p.Phases[0].Busy = 4002 * ms },
		"in a twentieth of the run":     func(p *profile.Profile) { p.Wall *= 20 },
		"in the phases past the cap":    func(p *profile.Profile) { p.Phases[0].Name = "(other)" },
	})
	checkFinding(t, "used 2 workers of 4", func(p *profile.Profile) { busyFor(p, 2, time.Second) }, map[string]edit{
		"if one stands for many": func(p *profile.Profile) { p.Workers[0].Merged = true },
	})
	checkFinding(t, `pool "cpu"`, func(p *profile.Profile) { busyFor(p, 1, 100*ms) }, map[string]edit{
		"with one worker":       func(p *profile.Profile) { p.Pools[0].Limit = 1 },
		"with no limit":         func(p *profile.Profile) { p.Pools[0].Limit = 0 },
		"if callers ran it all": func(p *profile.Profile) { p.Shares[0].Worker = profile.None },
	})
}

func TestFindingOfOneLongTask(t *testing.T) {
	checkFinding(t, "kept waiting by one task", func(p *profile.Profile) {
		p.Phases[0].LongestBusy, p.Phases[0].Utilization = 501*ms, new(0.79)
	}, map[string]edit{
		"at half of the phase":   func(p *profile.Profile) { p.Phases[0].LongestBusy = 500 * ms },
		"with the workers busy":  func(p *profile.Profile) { p.Phases[0].Utilization = new(0.8) },
		"with the rest long too": func(p *profile.Profile) { p.Phases[0].Tasks = 28 },
		"with no other task":     func(p *profile.Profile) { p.Phases[0].Tasks = 1 },
	})
}

func TestFindingOfTasksOffTheProcessor(t *testing.T) {
	checkFinding(t, "they waited for I/O", func(p *profile.Profile) { p.Phases[0].Process.CPU.Total = 10 * ms }, map[string]edit{
		"on most of the cores":  func(p *profile.Profile) { p.Phases[0].Process.CPU.Total = 2401 * ms },
		"on a fake clock":       func(p *profile.Profile) { p.Start = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC) },
		"with one core":         func(p *profile.Profile) { p.GOMAXPROCS = 1 },
		"with little at a time": func(p *profile.Profile) { p.Phases[0].Busy = 1499 * ms },
		"in a short phase":      func(p *profile.Profile) { p.Phases[0].Wall = 99 * ms },
		"with no CPU time read": func(p *profile.Profile) { p.Phases[0].Process.CPU = nil },
	})
}

func TestFindingOfAPhaseWithNoTasks(t *testing.T) {
	checkFinding(t, `"load" ran no tasks`, func(p *profile.Profile) {
		p.Phases = append(p.Phases, profile.Phase{Name: "load", Parent: profile.None, Wall: 200 * ms})
	}, map[string]edit{
		"under a fifth of the run": func(p *profile.Profile) { p.Phases[1].Wall-- },
		"with a phase below it":    func(p *profile.Profile) { p.Phases = append(p.Phases, profile.Phase{Name: "read", Parent: 1}) },
	})
}

func TestFindingsOfAPool(t *testing.T) {
	checkFinding(t, "queued far longer", func(p *profile.Profile) { p.Pools[0].Wait.Mean = 400 * ms }, map[string]edit{
		"under ten times the run": func(p *profile.Profile) { p.Pools[0].Wait.Mean-- },
		"under a millisecond":     func(p *profile.Profile) { p.Pools[0].Wait.Mean, p.Pools[0].Run.Mean = ms-1, 1 },
	})
	checkFinding(t, "Give each more work", func(p *profile.Profile) { p.Pools[0].Tasks, p.Pools[0].Run.Mean = 10_000, 999 }, map[string]edit{
		"with fewer":       func(p *profile.Profile) { p.Pools[0].Tasks-- },
		"at a microsecond": func(p *profile.Profile) { p.Pools[0].Run.Mean++ },
	})
	checkFinding(t, "so callers ran", func(p *profile.Profile) { p.Pools[0].ByCallers = 11 }, map[string]edit{
		"at a tenth": func(p *profile.Profile) { p.Pools[0].ByCallers-- },
	})
	checkFinding(t, `Pool "cpu" dropped 1 task.`, func(p *profile.Profile) { p.Pools[0].Dropped = 1 }, nil)
}

func TestFindingOfHeldTasks(t *testing.T) {
	checkFinding(t, "were held", func(p *profile.Profile) { p.Holds = []profile.Hold{{Reason: "key", Time: 401 * ms}} }, map[string]edit{
		"at a tenth of the busy time": func(p *profile.Profile) { p.Holds[0].Time = 400 * ms },
		"at a tenth of the run":       func(p *profile.Profile) { p.Wall = 4010 * ms },
		"as the program asked":        func(p *profile.Profile) { p.Holds[0].Reason = "delay" },
	})
}

func TestFindingThatWorkersWouldHelp(t *testing.T) {
	checkFinding(t, "Add workers", func(p *profile.Profile) {
		p.Path, p.Pools[0].PeakWorkers = &profile.Path{Length: 200 * ms, Tasks: 2, Gain: 5}, 4
		p.Queues, p.Holds = []profile.Queue{{Time: 400 * ms}}, []profile.Hold{{Reason: "delay", Time: time.Second}}
	}, map[string]edit{
		"with a path of one task": func(p *profile.Profile) { p.Path.Tasks = 1 },
		"with little time queued": func(p *profile.Profile) { p.Queues[0].Time-- },
		"with a worker to spare":  func(p *profile.Profile) { p.Pools[0].PeakWorkers-- },
		"with more time held":     func(p *profile.Profile) { p.Holds[0].Reason = "rate" },
	})
}

func TestAdviceNamesTheLargestPartOfThePath(t *testing.T) {
	checkFinding(t, `The task "step" is 60% of it`, func(p *profile.Profile) {
		p.Path = &profile.Path{Length: time.Second, Tasks: 2, Gain: 1, Parts: []profile.Part{
			{Kind: "item", Name: "step", Tasks: 1, Length: 600 * ms}, {Kind: "outside", Length: 400 * ms},
		}}
	}, nil)
}

func TestOnlyTheFiveWeightiestFindingsAreGiven(t *testing.T) {
	p := healthy()
	for i, name := range strings.Split("abcdef", "") {
		p.Pools = append(p.Pools, profile.Pool{Name: name, Wall: time.Duration(i), Totals: profile.Totals{Dropped: 1}})
	}
	equal(t, "findings", strings.NewReplacer(`- Pool "`, "", `" dropped 1 task.`+"\n", "").Replace(findings(t, p)), "fedcb")
}
