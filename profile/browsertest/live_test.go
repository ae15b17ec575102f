package browsertest

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bobbin/bobbin"
	"github.com/bobbin/bobbin/live"
)

// A service is a monitored program, with its live page open.
type service struct {
	page
	ctx      context.Context
	monitor  *live.Monitor
	stand    atomic.Pointer[http.HandlerFunc] // answers in place of the monitor
	requests atomic.Int64
}

func watchLive(t *testing.T, dark bool, setUp, test func(*service)) {
	t.Helper()
	var current atomic.Pointer[service]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s := current.Load()
		if s == nil {
			w.Header().Set("Content-Type", "text/html")
			fmt.Fprint(w, `<!doctype html><link rel="icon" href="data:,">`)
			return
		}
		defer s.requests.Add(1)
		if stand := s.stand.Load(); stand != nil {
			(*stand)(w, r)
		} else {
			s.monitor.ServeHTTP(w, r)
		}
	}))
	defer server.Close()
	address := server.URL + "/some/path"
	visit(t, address, dark, func(p page) {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		s := &service{page: p}
		s.ctx, s.monitor = live.Start(ctx, live.Options{Logger: slog.New(slog.DiscardHandler)})
		defer s.monitor.Close()
		setUp(s)
		current.Store(s)
		defer func() {
			p.do(p.b.navigate("about:blank"))
			current.Store(nil)
		}()
		p.do(p.b.navigate(address + "?token=kept"))
		test(s)
	})
}

func (s *service) pool(cfg bobbin.Config) *bobbin.Pool {
	cfg.Logger = slog.New(slog.DiscardHandler)
	p, err := bobbin.NewPool(s.ctx, cfg)
	ok(s.T, err)
	s.Cleanup(func() { _ = p.Close() })
	return p
}

// run starts a task that hangs, lets the monitor see it, and returns what ends it.
func (s *service) run(p *bobbin.Pool, name string, opts ...bobbin.TaskOption) (end func()) {
	started := make(chan struct{})
	f := bobbin.Submit(s.ctx, p, func(ctx context.Context) (int, error) {
		close(started)
		hangInAKnownPlace(ctx)
		return 0, nil
	}, append(opts, bobbin.Name(name))...)
	<-started
	s.monitor.Snapshot()
	return func() {
		f.Cancel(nil)
		<-f.Done()
	}
}

func hangInAKnownPlace(ctx context.Context) { <-ctx.Done() }

func calls(p *bobbin.Pool, name string, task bobbin.Task, opts ...bobbin.TaskOption) bobbin.Task {
	return func(ctx context.Context) {
		_, _ = bobbin.Submit(ctx, p, func(ctx context.Context) (int, error) {
			task(ctx)
			return 0, nil
		}, append(opts, bobbin.Name(name))...).Wait(ctx)
	}
}

// until waits for a script to be true.
func (p page) until(script string) {
	p.Helper()
	for began := time.Now(); !eval[bool](p, "Boolean("+script+")"); time.Sleep(50 * ms) {
		if time.Since(began) > patience/4 {
			p.Fatalf("never true: %s\n%s", script, p.text("body"))
		}
	}
}

func (p page) comesToMention(selector, want string) {
	p.Helper()
	p.until(`document.querySelector('` + selector + `')?.innerText.includes(` + strconv.Quote(want) + `)`)
}

// refreshed waits until the page has had an answer that was asked for after now.
func (s *service) refreshed() {
	for from, began := s.requests.Load(), time.Now(); s.requests.Load() < from+2; time.Sleep(50 * ms) {
		if time.Since(began) > patience/4 {
			s.Fatal("the page has stopped asking")
		}
	}
}

// inTrouble is a shop with a deadlock, a slow customer and a full queue.
func inTrouble(s *service) {
	s.ctx, _ = bobbin.NewScope(s.ctx, "shop")
	orders, billing := s.pool(bobbin.Config{Name: "orders", Workers: 8}), s.pool(bobbin.Config{Name: "billing", Workers: 4})
	mail := s.pool(bobbin.Config{Name: "mail", Workers: 2, QueueSize: 50})
	idle := func(context.Context) {}
	for range 1200 {
		calls(orders, "checkout", calls(billing, "charge", calls(mail, "receipt", idle)))(s.ctx)
	}
	db := bobbin.NewResource("db", 1)
	s.run(mail, "newsletter", bobbin.Key("acme"))
	s.run(mail, "export", bobbin.Uses(db, 1))
	ok(s.T, orders.Go(s.ctx, calls(billing, "charge", calls(orders, "mark paid", idle, bobbin.Key("order 17"))), bobbin.Name("checkout"), bobbin.Key("order 17")))
	for i := range 50 {
		name, option := "newsletter", bobbin.Key("acme")
		if i%4 == 0 {
			name, option = "export", bobbin.Uses(db, 1)
		}
		ok(s.T, mail.Go(s.ctx, idle, bobbin.Name(name), option))
	}
	ok(s.T, billing.Go(s.ctx, calls(mail, "receipt", idle), bobbin.Name("refund")))
}

func TestLiveSchemes(t *testing.T) {
	for name, dark := range map[string]bool{"light": false, "dark": true} {
		t.Run(name, func(t *testing.T) {
			watchLive(t, dark, inTrouble, func(s *service) {
				s.comesToMention("#deadlocks", "mark paid order 17 in shop-orders waits for the key order 17")
				s.comesToMention("#pools", "Blocked submitters")
				s.refreshed()
				if red, _, _, _ := s.picture("wide").At(2, 2).RGBA(); red < 0x8000 != dark {
					s.Errorf("the page's background has %#x of red", red)
				}
				s.do(s.b.resize(400, 1400))
				s.picture("narrow")
				if width := eval[int](s.page, `document.documentElement.scrollWidth`); width > 400 {
					s.Errorf("the page is %d wide", width)
				}
			})
		})
	}
}

func TestLiveLeadsFromATaskToWhatItWaitsForAndItsStack(t *testing.T) {
	var end func()
	watchLive(t, false, func(s *service) {
		api, db := s.pool(bobbin.Config{Name: markup}), s.pool(bobbin.Config{Name: "db", Workers: 1})
		end = s.run(db, markup, bobbin.Key(markup))
		ok(s.T, api.Go(s.ctx, calls(db, "lookup", hangInAKnownPlace), bobbin.Name("request")))
	}, func(s *service) {
		s.comesToMention("#task-2", "waits for a future of db")
		s.click("#task-2 .leads a")
		s.mentions(":target", "#1 "+markup+" "+markup)
		s.press("Tab", "Enter")
		s.comesToMention(":target pre", "hangInAKnownPlace")

		end()
		s.until(`document.querySelector("#task-1.ended") && document.querySelector("#task-3")`)
		s.mentions("#task-1 pre", "hangInAKnownPlace")
		s.mentions(":focus", "Stack")
		s.picture("stack")
		s.press("Enter")
		s.click("#task-2 .leads a")
		s.until(`!document.querySelector("#task-1")`)
		if eval[bool](s.page, `document.images.length > 0 || document.title === "run"`) {
			s.Error("a name was taken for markup")
		}
	})
}

func TestLiveKeepsTheReadersPlace(t *testing.T) {
	var ends []func()
	watchLive(t, false, func(s *service) {
		p := s.pool(bobbin.Config{Workers: 100})
		ends = nil
		for i := range 100 {
			ends = append(ends, s.run(p, fmt.Sprint("task ", i+1)))
		}
	}, func(s *service) {
		const top = `Math.round(document.getElementById("task-50").getBoundingClientRect().top)`
		eval[any](s.page, `document.getElementById("task-50").scrollIntoView({ block: "center" })`)
		before := eval[int](s.page, top)
		for _, end := range ends[:20] {
			end()
		}
		s.comesToMention("#summary", "80 tasks")
		if after := eval[int](s.page, top); after < before-1 || after > before+1 {
			s.Errorf("the task has moved from %d to %d", before, after)
		}

		eval[any](s.page, `getSelection().selectAllChildren(document.querySelector("#task-50 b"))`)
		ends[49]()
		s.comesToMention("#summary", "selected")
		s.mentions("#task-50", "task 50")
		s.click("#pause")
		eval[any](s.page, `getSelection().removeAllRanges()`)
		eval[any](s.page, `refresh()`)
		s.mentions("#task-50", "task 50")
		s.click("#pause")
		s.comesToMention("#summary", "79 tasks")
	})
}

func TestLiveSaysWhenTheProgramStopsAnswering(t *testing.T) {
	watchLive(t, false, func(s *service) { s.run(s.pool(bobbin.Config{}), "task") }, func(s *service) {
		for reason, stand := range map[string]http.HandlerFunc{
			"no connection":           func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
			"it took too long":        func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
			"502 no upstream":         func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no upstream", http.StatusBadGateway) },
			"something else answered": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "Sign in") },
		} {
			s.stand.Store(&stand)
			s.comesToMention("#silence", "not answering ("+reason+")")
			s.mentions("#task-1", "task")
		}
		s.picture("silent")
		s.stand.Store(nil)
		s.until(`!document.getElementById("silence").checkVisibility()`)
		for _, asked := range s.b.seen().requests[1:] {
			if strings.HasPrefix(asked, "http") && !strings.Contains(asked, "token=kept") {
				s.Errorf("the page lost its query in %s", asked)
			}
		}
	})
}

func TestLiveRecordsAProfile(t *testing.T) {
	watchLive(t, false, func(s *service) { s.run(s.pool(bobbin.Config{}), "long task") }, func(s *service) {
		busy := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "one at a time", http.StatusConflict) })
		s.stand.Store(&busy)
		s.click("#record button")
		s.comesToMention("#recorded", "No profile: 409 one at a time")
		s.stand.Store(nil)
		s.until(`!document.getElementById("silence").checkVisibility()`)

		eval[any](s.page, `document.querySelector("#record input").value = 0.2`)
		s.click("#record button")
		s.comesToMention("#recorded", "Open the profile")
		s.picture("recorded")
		link := eval[string](s.page, `document.querySelector("#recorded a").href`)
		s.do(s.b.navigate(link))
		s.comesToMention("#slowest", "long task")
		s.until(`document.querySelector("#legend > *")`) // its script has run
	})
}
