package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

// read describes each event or error in r.
func read(r io.Reader) (got []string) {
	for e, err := range readEvents(r) {
		if err != nil {
			got = append(got, fmt.Sprintf("%d: %v", e.line, err))
		} else {
			got = append(got, fmt.Sprintf("%d: %s %s %t", e.line, e.customer, e.host, e.urgent))
		}
	}
	return got
}

const good = `{"customer":"a","url":"https://a.invalid/hook"}`

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for name, text := range map[string]string{
		"clean":               good + "\n" + good + "\n",
		"no last line ending": good + "\n" + good,
		"Windows":             "\ufeff" + good + "\r\n" + good + "\r\n",
		"two files joined":    "\ufeff" + good + "\n\ufeff" + good + "\n",
		"blanks":              "  " + good + "\t\n" + good + " \n\n \n",
		"other spellings":     `{"url": " HTTPS://A.invalid:443/ ", "customer": "\u0061", "urgent": null, "more": [1]}` + "\n" + good,
	} {
		equal(t, name, read(strings.NewReader(text)), []string{"1: a a.invalid:443 false", "2: a a.invalid:443 false"})
	}
}

func TestPayloadCannotPassForTheFieldsThatRouteIt(t *testing.T) {
	got := read(strings.NewReader(`{"customer":"a","url":"http://a.invalid","URL":"http://b.invalid","Customer":"b","URGENT":"x"}`))
	equal(t, "event", got, []string{"1: a a.invalid:80 false"})
}

func TestCustomerMayBeANumber(t *testing.T) {
	got := read(strings.NewReader(`{"customer":9007199254740993,"url":"http://a.invalid","urgent":true}`))
	equal(t, "event", got, []string{"1: 9007199254740993 a.invalid:80 true"})
}

func TestPortIsANumber(t *testing.T) {
	equal(t, "events", read(strings.NewReader(line("a", "http://a.invalid:0080", 1))), []string{"1: a a.invalid:80 false"})
}

func TestBadLineIsNamedAndTheRestAreRead(t *testing.T) {
	for bad, reason := range map[string]string{
		`[` + good + `]`:                          "not a JSON object",
		`null`:                                    "not a JSON object",
		`{"customer":"a",`:                        "not one whole JSON object",
		good + good:                               "not one whole JSON object",
		`{"url":"http://a.invalid"}`:              `"customer" is missing`,
		`{"customer":{"id":1}}`:                   "it must be a string or a number",
		`{"customer":"a"}`:                        `"url" is missing`,
		`{"customer":"a","url":"a.invalid"}`:      "must begin with http://",
		`{"customer":"a","url":"ftp://a:21"}`:     "must begin with http://",
		strings.Repeat(" ", maxLine) + good:       "longer than 1 MiB",
		`{"customer":"a","url":"http:///hook"}`:   "and a host",
		`{"customer":"a","url":"http://a b/"}`:    `"url" is malformed`,
		`{"customer":"a","url":"http://a:99999"}`: "a port above 65535",
		`{"customer":"a","urgent":"yes"}`:         `"urgent" must be a bool, not a JSON string`,
		"{\"customer\":\"caf\xe9\"}":              "not UTF-8",
		"{\x00}\x00":                              "not UTF-8",
		strings.Repeat(" ", 2*maxLine+10) + good:  "longer than 1 MiB",
	} {
		got := read(strings.NewReader(good + "\n\n" + bad + "\n" + good))
		if len(got) != 3 || !strings.HasPrefix(got[1], "3: ") || !strings.Contains(got[1], reason) || got[2] != "4: a a.invalid:443 false" {
			t.Errorf("%.50q gave %q, want line 3 named for %q", bad, got, reason)
		}
	}
}

func TestLineMayBeAsLongAsTheLimit(t *testing.T) {
	for _, ending := range []string{"", "\n"} {
		longest := strings.Repeat(" ", maxLine-len(good+ending)) + good + ending
		equal(t, "events", read(strings.NewReader(longest)), []string{"1: a a.invalid:443 false"})
		equal(t, "events", read(strings.NewReader(" "+longest)), []string{"1: longer than 1 MiB"})
	}
}

func TestFailedReadIsNamed(t *testing.T) {
	got := read(io.MultiReader(strings.NewReader(good+"\n{"), iotest.ErrReader(errors.New("disk failed"))))
	equal(t, "events", got, []string{"1: a a.invalid:443 false", "2: cannot read from here on: disk failed"})
}
