package ledger

import (
	"fmt"
	"os"
	"slices"
)

func (l *Ledger) edited() bool {
	now, _ := os.Stat(l.options.Path) // a missing file is one more version of it
	return !sameVersion(now, l.source)
}

// Refresh takes in any edit to the file, and reports whether the rows changed.
func (l *Ledger) Refresh() bool {
	if l.rescue(); !l.edited() {
		return false
	}
	theirs, err := load(l.options.Path)
	if err != nil {
		if l.unreadable == nil {
			l.options.Notice(fmt.Sprintf("The ledger was edited and cannot be read, so results go to its journal until it is mended: %v", err))
		}
		l.source, l.unreadable = theirs.source, err
		return false
	}
	notice := "The ledger was edited, and the audit goes on with the edit."
	if theirs.checkpoint {
		notice = "The ledger was rolled back to a checkpoint."
	}
	if unproven := l.unproven(theirs); len(unproven) > 0 {
		notice += fmt.Sprintf(" It called %q done while an agent was working there, which only a verdict can do;%s", unproven, l.keep(theirs, "the edited file is"))
		for _, id := range unproven {
			theirs.rows[theirs.index[id]] = l.rows[l.index[id]]
		}
	}
	if undone := l.undone(theirs); undone > 0 {
		notice += fmt.Sprintf(" It changed or removed the results of %d rows;%s", undone, l.keep(l.sheet, "the rows as they were are"))
	}
	for id := range l.claims {
		if i, found := theirs.index[id]; !found || theirs.rows[i].mark() != l.rows[l.index[id]].mark() {
			delete(l.claims, id)
		}
	}
	l.sheet, l.unreadable = theirs, nil
	l.arrange()
	l.options.Notice(notice)
	return true
}

// unproven lists the claimed rows that an edit moves forward. That is how an agent that writes the ledger itself shows.
func (l *Ledger) unproven(theirs sheet) (ids []string) {
	for id, claim := range l.claims {
		if i, found := theirs.index[id]; found && !theirs.checkpoint {
			if status := theirs.rows[i].Status; status == Reviewed || status == Audited && claim.Stage == StageAudit {
				ids = append(ids, id)
			}
		}
	}
	slices.Sort(ids)
	return ids
}

// undone counts the rows with a result that an edit does not leave as they are.
func (l *Ledger) undone(theirs sheet) (count int) {
	for _, row := range l.rows {
		if i, found := theirs.index[row.ID]; row.Status != Pending && (!found || theirs.rows[i].Status != row.Status) {
			count++
		}
	}
	return count
}

// keep saves rows that are about to be replaced, and says where.
func (l *Ledger) keep(rows sheet, what string) string {
	path, err := l.edits.addRows(rows.texts(nil))
	return whereKept(what, path, err)
}

func whereKept(what, path string, err error) string {
	if err != nil {
		return fmt.Sprintf(" no copy could be kept: %v.", err)
	}
	return fmt.Sprintf(" %s in %s.", what, path)
}
