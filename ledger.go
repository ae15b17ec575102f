package bobbin

// What a shutdown has to report. An owner that has ended is forgotten, but if
// it has something to report, its ledger stays with its scope's until one of
// the two is reported. owner.family guards every ledger of a tree.

import (
	"errors"

	"github.com/bobbin/bobbin/cancellation"
	"github.com/bobbin/bobbin/internal/list"
)

type ledger struct {
	losses      []error // work that an abort cost
	cleanupErrs []error
	members     list.List[ledger] // unreported
	parent      *ledger
	link        list.Link[ledger]
}

func (l *ledger) record(loss error, cleanupErrs []error) {
	if loss != nil {
		l.losses = append(l.losses, loss)
	}
	l.cleanupErrs = cleanupErrs
}

func (l *ledger) empty() bool {
	return len(l.losses) == 0 && len(l.cleanupErrs) == 0 && l.members.Empty()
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
	var losses, cleanupErrs []error
	for member := range l.members.All() {
		member.parent = nil
		l.members.Remove(&member.link)
		member.settle()
		losses, cleanupErrs = append(losses, member.losses...), append(cleanupErrs, member.cleanupErrs...)
	}
	l.losses, l.cleanupErrs = append(losses, l.losses...), append(cleanupErrs, l.cleanupErrs...)
}

// report returns what an owner that has ended lost, and how its cleanups failed.
func (o *owner) report() (cleanupErrs []error, loss error) {
	o.family.Lock()
	o.ledger.settle()
	losses, cleanupErrs := o.ledger.losses, o.ledger.cleanupErrs
	o.family.Unlock()
	return cleanupErrs, cancellation.Summarize(losses...)
}

func (o *owner) result() error {
	cleanupErrs, loss := o.report()
	if len(cleanupErrs) == 0 {
		return loss
	}
	return errors.Join(append([]error{loss}, cleanupErrs...)...)
}
