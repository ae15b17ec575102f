package live

// The page is written here, whole. Its script fetches it again and copies what differs.

import (
	_ "embed"
	"html/template"
	"io"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/display"
)

var (
	//go:embed page/page.html
	pageHTML string
	//go:embed page/page.css
	pageStyle string
	//go:embed page/refresh.js
	refreshScript string
	//go:embed page/actions.js
	actionsScript string
)

// oldestTasks is how many come before the pools.
const oldestTasks = 8

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"text": display.Text, "count": display.Count[int], "plural": display.Plural[int], "age": ageText, "limit": limitText,
		"words": Reason.words, "clock": (*Snapshot).clock, "summary": (*Snapshot).summary, "totals": Pool.totals,
	}).Parse(pageHTML))
})

type page struct {
	*Snapshot
	Style        template.CSS
	Script       template.JS
	Run          int64 // tells the IDs of one monitor from those of the next
	MaxSeconds   int
	Oldest, Rest []pageTask
}

type pageTask struct {
	*Task
	Leads []lead
}

// A lead is a task in the way of another.
type lead struct {
	ID   uint64
	Task *Task // nil if the snapshot left it out
}

func writePage(w io.Writer, s *Snapshot, started time.Time) error {
	byID := map[uint64]*Task{}
	for i := range s.Tasks {
		byID[s.Tasks[i].ID] = &s.Tasks[i]
	}
	tasks := make([]pageTask, len(s.Tasks))
	for i := range tasks {
		t := &tasks[i]
		if t.Task = &s.Tasks[i]; t.Wait != nil {
			for _, id := range t.Wait.Tasks {
				t.Leads = append(t.Leads, lead{id, byID[id]})
			}
		}
	}
	oldest, _ := cut(tasks, oldestTasks)
	return pageTemplate().Execute(w, page{
		s, template.CSS(pageStyle), template.JS(refreshScript + actionsScript), started.UnixNano(), maxSeconds, oldest, tasks[len(oldest):],
	})
}
