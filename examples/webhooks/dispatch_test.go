package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// These hosts are never looked up: a receiver's RoundTrip stands in for the network.
const hostA, hostB = "http://a.invalid", "http://b.invalid"

func hang(_ http.ResponseWriter, r *http.Request, _ request) { <-r.Context().Done() }

func takeASecond(_ http.ResponseWriter, r *http.Request, _ request) {
	select {
	case <-time.After(time.Second):
	case <-r.Context().Done():
	}
}

func TestHostGetsTwoRequestsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rc := newReceiver(takeASecond)
		var text string
		for i, url := range []string{hostA, "http://A.invalid/x", "http://a.invalid:80", hostA + "/y", hostB} {
			text += line(fmt.Sprint("c", i), url, 1)
		}
		newSetup(rc).run(t, file(text))
		equal(t, "arrivals", seen(rc, "", arrival), []time.Duration{0, 0, 0, time.Second, time.Second})
		equal(t, "arrival at the other host", seen(rc, "c4", arrival), []time.Duration{0})
	})
}

func TestRateCoversAllHostsAndRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rc := newReceiver(func(w http.ResponseWriter, _ *http.Request, req request) {
			if req.attempt == 1 {
				w.WriteHeader(http.StatusBadGateway)
			}
		})
		s := newSetup(rc)
		s.rate = perSecond(10)
		s.run(t, file(lines("a", hostA, 5)+lines("b", hostB, 5)))
		var want []time.Duration
		for i := range 20 {
			want = append(want, time.Duration(i+1)*100*time.Millisecond)
		}
		equal(t, "arrivals", seen(rc, "", arrival), want)
	})
}

func TestUrgentEventPassesOtherCustomersButNotItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		urgent := func(line string) string { return strings.Replace(line, "{", `{"urgent":true,`, 1) }
		rc := newReceiver(nil)
		s := newSetup(rc)
		s.rate = perSecond(1)
		s.run(t, file(line("a", hostA, 1)+line("b", hostA, 2)+line("c", hostB, 3)+urgent(line("a", hostA, 4))+urgent(line("d", hostA, 5))))
		equal(t, "order", seen(rc, "", number), []int{5, 1, 4, 2, 3})
	})
}

func TestEachAttemptHasItsOwnTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rc := newReceiver(hang)
		undelivered, logged := newSetup(rc).run(t, file(line("a", hostA, 1)))
		minutes := seen(rc, "a", func(r request) float64 { return r.at.Round(time.Second).Minutes() })
		equal(t, "minutes of arrival", minutes, []float64{0, 1, 2})
		equal(t, "undelivered", undelivered, line("a", hostA, 1))
		contains(t, logged, `line 1: not delivered to "a"`, "deadline exceeded")
	})
}

func TestRetryAfter(t *testing.T) {
	for header, want := range map[string][]time.Duration{
		"30":                            {0, 30 * time.Second},
		"Sat, 01 Jan 2000 00:02:00 GMT": {0, 2 * time.Minute}, // a bubble's clock starts at that midnight
		"Fri, 31 Dec 1999 00:00:00 GMT": {0, 0},
		"soon":                          {0, 0},
		"-5":                            {0, 0},
		"86400":                         {0},
		"99999999999999999999":          {0},
	} {
		t.Run(header, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				rc := newReceiver(func(w http.ResponseWriter, _ *http.Request, req request) {
					if req.attempt == 1 {
						w.Header().Set("Retry-After", header)
						w.WriteHeader(http.StatusTooManyRequests)
					}
				})
				_, logged := newSetup(rc).run(t, file(line("a", hostA, 1)))
				equal(t, "arrivals", seen(rc, "a", func(r request) time.Duration { return r.at.Truncate(time.Second) }), want)
				equal(t, "given up for the wait", strings.Contains(logged, "asked for a wait"), len(want) == 1)
			})
		})
	}
}

func TestNextEventKeepsToTheRetryAfterOfOneThatWasGivenUp(t *testing.T) {
	for header, want := range map[string][]time.Duration{
		"30":    {0, 30 * time.Second, time.Minute},
		"86400": {0},
	} {
		synctest.Test(t, func(t *testing.T) {
			rc := newReceiver(func(w http.ResponseWriter, _ *http.Request, req request) {
				if req.Customer == "busy" && req.N == 1 {
					w.Header().Set("Retry-After", header)
					w.WriteHeader(http.StatusTooManyRequests)
				}
			})
			s := newSetup(rc)
			s.attempts = 2
			_, logged := s.run(t, file(lines("busy", hostA, 2)+line("other", hostA, 1)))
			equal(t, "the log says that one was not sent", strings.Contains(logged, "not sent"), len(want) == 1)
			equal(t, "arrivals after a wait of "+header, seen(rc, "busy", arrival), want)
			equal(t, "the other customer's", seen(rc, "other", arrival), []time.Duration{0})
		})
	}
}

func TestRetryAfterOfAFinalAnswerHoldsUpNoEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rc := newReceiver(func(w http.ResponseWriter, _ *http.Request, req request) {
			if req.N == 1 {
				w.Header().Set("Retry-After", "30")
				w.WriteHeader(http.StatusGone)
			}
		})
		undelivered, _ := newSetup(rc).run(t, file(lines("a", hostA, 2)))
		equal(t, "undelivered", undelivered, line("a", hostA, 1))
		equal(t, "arrivals", seen(rc, "a", arrival), []time.Duration{0, 0})
	})
}

func TestConnectionIsUsedAgainAfterAnAnswerWithABody(t *testing.T) {
	var connections sync.Map
	host := newReceiver(func(w http.ResponseWriter, r *http.Request, _ request) {
		connections.Store(r.RemoteAddr, true)
		_, _ = io.WriteString(w, "thank you")
	}).listen(t)
	// With one connection allowed, a request waits for it to be idle or closed.
	transport := &http.Transport{MaxConnsPerHost: 1}
	defer transport.CloseIdleConnections()
	s := newSetup(transport)
	undelivered, _ := s.run(t, file(lines("a", host, 20)))
	equal(t, "undelivered", undelivered, "")
	count := 0
	for range connections.Range {
		count++
	}
	// net/http may itself drop a connection that it finds slow.
	equal(t, "fewer connections than requests", count < 20, true)
}

func TestBackoffGrows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rc := newReceiver(func(w http.ResponseWriter, _ *http.Request, _ request) { w.WriteHeader(http.StatusBadGateway) })
		s := newSetup(rc)
		s.attempts, s.firstWait = 8, time.Second
		s.run(t, file(line("a", hostA, 1)))
		if at := seen(rc, "a", arrival); len(at) != 8 || at[1] == 0 || at[7]-at[6] < 8*at[1] {
			t.Errorf("attempts came at %v", at)
		}
	})
}

func TestWhichAnswersAreTriedAgain(t *testing.T) {
	for status, attempts := range map[int]int{200: 1, 204: 1, 302: 1, 307: 1, 400: 1, 404: 1, 408: 3, 429: 3, 500: 3, 503: 3} {
		synctest.Test(t, func(t *testing.T) {
			rc := newReceiver(func(w http.ResponseWriter, _ *http.Request, _ request) {
				w.Header().Set("Location", hostB)
				w.WriteHeader(status)
			})
			undelivered, _ := newSetup(rc).run(t, file(line("a", hostA, 1)))
			equal(t, fmt.Sprint("attempts at ", status), len(seen(rc, "a", number)), attempts)
			equal(t, fmt.Sprint("listed after ", status), undelivered != "", status >= 300)
		})
	}
}

func TestSlowAndDeadCustomersDelayNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rc := newReceiver(func(w http.ResponseWriter, r *http.Request, req request) {
			switch req.Customer {
			case "slow":
				hang(w, r, req)
			case "dead":
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
		s := newSetup(rc)
		s.inFlight, s.backlog, s.firstWait = 2, 20, time.Second
		broken := lines("slow", hostA, 50) + lines("dead", hostA, 50)
		undelivered, logged := s.run(t, file(broken+lines("well", hostA, 20)))
		equal(t, "arrivals", seen(rc, "well", arrival), make([]time.Duration, 20))
		equal(t, "undelivered", undelivered, broken)
		contains(t, logged, `line 50: not delivered to "slow": too many of this customer's events`)
	})
}

func TestSignalBoundsTheDrain(t *testing.T) {
	for name, c := range map[string]struct {
		signals   []time.Duration
		delivered int
		end       time.Duration
	}{
		"to the limit":       {[]time.Duration{1500 * time.Millisecond}, 6, 6500 * time.Millisecond},
		"to a second signal": {[]time.Duration{1500 * time.Millisecond, 2500 * time.Millisecond}, 2, 2500 * time.Millisecond},
		"to the last event":  {[]time.Duration{8500 * time.Millisecond}, 10, 10 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				rc := newReceiver(takeASecond)
				s := newSetup(rc)
				for _, at := range c.signals {
					time.AfterFunc(at, func() { s.signals <- os.Interrupt })
				}
				undelivered, _ := s.run(t, file(lines("a", hostA, 10)))
				equal(t, "end", time.Since(rc.start), c.end)
				equal(t, "undelivered", undelivered, strings.TrimPrefix(lines("a", hostA, 10), lines("a", hostA, c.delivered)))
			})
		})
	}
}

func TestEventBetweenAttemptsIsListedWithItsLastError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSetup(newReceiver(func(w http.ResponseWriter, _ *http.Request, _ request) {
			w.Header().Set("Retry-After", "60")
			w.WriteHeader(http.StatusServiceUnavailable)
		}))
		time.AfterFunc(time.Second, func() { s.signals <- os.Interrupt })
		undelivered, logged := s.run(t, file(lines("a", hostA, 2)))
		equal(t, "undelivered", undelivered, lines("a", hostA, 2))
		if !slices.ContainsFunc(strings.Split(logged, "\n"), func(l string) bool {
			return strings.HasPrefix(l, "line 1:") && strings.Contains(l, "503") && strings.Contains(l, "interrupted")
		}) {
			t.Errorf("no line has both reasons:\n%s", logged)
		}
	})
}

func TestInputThatComesAfterASignalIsListed(t *testing.T) {
	for _, endless := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			s := newSetup(newReceiver(nil))
			r, w := io.Pipe()
			go func() {
				fmt.Fprint(w, line("a", hostA, 1))
				time.Sleep(time.Second)
				s.signals <- os.Interrupt
				time.Sleep(inputGrace / 2)
				fmt.Fprint(w, line("a", hostA, 2))
				time.Sleep(time.Minute)
				equal(t, "closing", w.Close(), nil)
			}()
			undelivered, logged := s.run(t, input{r, endless})
			equal(t, "undelivered", undelivered, line("a", hostA, 2))
			equal(t, "gave up on the input", strings.Contains(logged, "listed from line 3 on"), endless)
			time.Sleep(time.Hour)
		})
	}
}

func TestFailureDoesNotLogTheAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSetup(&http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			return nil, errors.New("no route")
		}})
		_, logged := s.run(t, file(line("a", hostA+"/hook?token=secret", 1)))
		if contains(t, logged, "line 1:", "no route"); strings.Contains(logged, "secret") {
			t.Errorf("the log has the token:\n%s", logged)
		}
	})
}

func TestFailureCannotSteerTheTerminal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSetup(&http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			return nil, errors.New("valid for \x1b[31mred\nand more")
		}})
		_, logged := s.run(t, file(line("a", hostA, 1)))
		contains(t, logged, "valid for \ufffd[31mred\ufffdand more")
	})
}
