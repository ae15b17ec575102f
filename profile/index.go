package profile

// How the ledger finds the record of a phase, pool, worker, task name or share,
// and what it does when a list is full.

import (
	"strings"
	"time"
	"unicode/utf8"

	"github.com/bobbin/bobbin"
)

// slot finds name in index, or "(other)" if it is new and index is full. If
// that is new too, it gets the next index and is returned as added.
func slot(index map[string]int, name string, limit int) (i int, added string, isNew bool) {
	name = cleanName(name)
	i, ok := index[name]
	if !ok && len(index) >= limit {
		name = otherName
		i, ok = index[name]
	}
	if ok {
		return i, "", false
	}
	i = len(index)
	index[name] = i
	return i, name, true
}

func (l *ledger) phase(name string, above *bobbin.ScopeInfo, now time.Duration) int {
	i, name, isNew := slot(l.phaseIndex, name, maxPhases)
	if isNew {
		parent := l.knownPhase(above)
		if name == otherName || parent == i {
			parent = None
		}
		l.book.Phases = append(l.book.Phases, Phase{Name: name, Parent: parent})
		l.phases = append(l.phases, phaseState{period: newPeriod(now)})
	}
	return i
}

// knownPhase returns the phase of a scope, or None if it has no record.
func (l *ledger) knownPhase(info *bobbin.ScopeInfo) int {
	if info != nil {
		if i, ok := l.phaseIndex[cleanName(info.Name)]; ok {
			return i
		}
	}
	return None
}

func (l *ledger) pool(info *bobbin.PoolInfo, now time.Duration) int {
	if info == nil {
		return None
	}
	i, name, isNew := slot(l.poolIndex, info.Name, maxPools)
	if isNew {
		pool := Pool{Name: name, Phase: None}
		state := poolState{period: newPeriod(now), otherWorker: None, gauge: new(gauge)}
		if name != otherName {
			pool.Phase, pool.Limit = l.knownPhase(info.Scope), limitOf(info)
			state.queueSize = max(info.Stats().QueueSize, 0)
		}
		l.book.Pools = append(l.book.Pools, pool)
		l.pools = append(l.pools, state)
	}
	return i
}

func (l *ledger) addWorker(info *bobbin.WorkerInfo, pool int, now time.Duration) int {
	if len(l.book.Workers) >= maxWorkers {
		return l.otherWorker(pool, now)
	}
	l.book.Workers = append(l.book.Workers, Worker{Name: cleanName(info.Name), Pool: pool, Thread: info.Thread, Start: now, End: now})
	return len(l.book.Workers) - 1
}

func (l *ledger) otherWorker(pool int, now time.Duration) int {
	s := &l.pools[pool]
	if s.otherWorker == None {
		s.otherWorker = len(l.book.Workers)
		l.book.Workers = append(l.book.Workers, Worker{Name: otherName, Pool: pool, Merged: true, Start: now, End: now})
	}
	return s.otherWorker
}

// setName points an account at the record of a task name.
func (l *ledger) setName(at *account, name string) {
	if len(name) > maxNameBytes {
		name = cleanName(name)
	}
	at.label = name
	key := nameKey{pool: at.pool, name: name}
	i, ok := l.nameIndex[key]
	if !ok && len(l.nameIndex) >= maxNames {
		key.name, key.rest = ruleOf(name), true
		i, ok = l.nameIndex[key]
	}
	if !ok && len(l.nameIndex) >= maxNames+maxRules {
		key.name = ""
		i, ok = l.nameIndex[key]
	}
	if !ok {
		i = len(l.nameIndex)
		l.nameIndex[key] = i
		if key.rest {
			name = strings.TrimLeft(key.name+" "+otherName, " ")
		}
		l.book.Names = append(l.book.Names, TaskName{Name: cleanName(name), Pool: at.pool})
		l.times = append(l.times, taskTimes{})
	}
	at.name = i
}

// ruleOf returns the "parse" of "parse(a.go)", which is how package graph names
// its tasks. It is empty for a name of any other shape.
func ruleOf(name string) string {
	if rule, key, _ := strings.Cut(name, "("); strings.HasSuffix(key, ")") {
		return rule
	}
	return ""
}

// sumsTheRest reports whether n stands for names past the cap.
func (n *TaskName) sumsTheRest() bool {
	return n.Name == otherName || strings.HasSuffix(n.Name, " "+otherName)
}

// share finds the record of a place. Past the cap it stops telling workers
// apart, and past twice the cap pools too.
func (l *ledger) share(at place, now time.Duration) int {
	i, ok := l.shareIndex[at]
	if !ok && len(l.shareIndex) >= maxShares && at.worker != None {
		at.worker = l.otherWorker(at.pool, now)
		i, ok = l.shareIndex[at]
	}
	if !ok && len(l.shareIndex) >= 2*maxShares {
		at.pool, at.worker = l.pool(&bobbin.PoolInfo{Name: otherName}, now), None
		i, ok = l.shareIndex[at]
	}
	if !ok {
		i = len(l.shareIndex)
		l.shareIndex[at] = i
		l.book.Shares = append(l.book.Shares, Share{Phase: at.phase, Pool: at.pool, Worker: at.worker})
	}
	return i
}

// cleanName returns name as valid UTF-8 of at most maxNameBytes, which is what
// the saved format can give back unchanged. It cuts the middle, since long names
// tend to differ at one end.
func cleanName(name string) string {
	if !utf8.ValidString(name) {
		name = strings.ToValidUTF8(name, "\uFFFD")
	}
	if len(name) > maxNameBytes {
		const mark = "…"
		const half = (maxNameBytes - len(mark)) / 2
		name = strings.ToValidUTF8(name[:half]+mark+name[len(name)-half:], "")
	}
	return name
}
