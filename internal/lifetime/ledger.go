package lifetime

// What a shutdown has to report. An owner that is over is forgotten, but if it
// has something to report, its ledger stays with its scope's until one of the two
// is reported. Owner.mu guards every ledger of a tree.

import "github.com/bobbin/bobbin/internal/list"

// A Report says what went wrong in an owner's end.
type Report struct {
	Losses      []error // work that an abort cost
	CleanupErrs []error
}

func (r *Report) add(other Report) {
	r.Losses = append(r.Losses, other.Losses...)
	r.CleanupErrs = append(r.CleanupErrs, other.CleanupErrs...)
}

type ledger struct {
	Report
	members list.List[ledger] // unreported
	parent  *ledger
	link    list.Link[ledger]
}

func (l *ledger) empty() bool {
	return len(l.Losses) == 0 && len(l.CleanupErrs) == 0 && l.members.Empty()
}

func (l *ledger) adopt(member *ledger) {
	if !member.empty() {
		member.parent = l
		l.members.PushBack(&member.link, member)
	}
}

// settle takes l off its scope's books, and gathers its members' entries into
// its own, so that every later report is the same.
func (l *ledger) settle() {
	for at := l; at.parent != nil && (at == l || at.empty()); {
		parent := at.parent
		parent.members.Remove(&at.link)
		at.parent, at = nil, parent
	}
	if l.members.Empty() {
		return
	}
	var all Report
	for member := range l.members.All() {
		member.parent = nil
		l.members.Remove(&member.link)
		member.settle()
		all.add(member.Report)
	}
	all.add(l.Report)
	l.Report = all
}

// Report covers an owner that is over, and those of its members, past or present,
// whose own reports nobody has asked for.
func (o *Owner) Report() Report {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ledger.settle()
	return o.ledger.Report
}
