package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxLine bounds a line of input, with its ending.
const maxLine = 1 << 20

// An event is a line of input.
type event struct {
	line      int
	json      []byte // the whole line, which is what gets posted
	customer  string
	url, host string
	urgent    bool
}

// readEvents yields each line that is not blank. A bad line comes with an error
// and only its number, and so does a failure to read, which ends the sequence.
func readEvents(r io.Reader) iter.Seq2[event, error] {
	return func(yield func(event, error) bool) {
		lines := bufio.NewReaderSize(r, maxLine+1)
		for number := 1; ; number++ {
			text, err := lines.ReadSlice('\n')
			tooLong := len(text) > maxLine
			for errors.Is(err, bufio.ErrBufferFull) {
				_, err = lines.ReadSlice('\n')
			}
			if err != nil && err != io.EOF {
				yield(event{line: number}, fmt.Errorf("cannot read from here on: %w", err))
				return
			}
			// Files that were joined can have a byte order mark on any line.
			text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
			e, bad := event{}, errors.New("longer than 1 MiB")
			if !tooLong {
				e, bad = parseEvent(text)
			}
			e.line = number
			if (tooLong || len(text) > 0) && !yield(e, bad) || err == io.EOF {
				return
			}
		}
	}
}

func parseEvent(text []byte) (event, error) {
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return event{}, errors.New("not UTF-8 text: save the file as UTF-8")
	}
	if !bytes.HasPrefix(text, []byte("{")) {
		return event{}, errors.New("not a JSON object: each line must hold one whole event")
	}
	// A struct would match names in any case, and so take the payload's "URL" for "url".
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(text, &fields); err != nil {
		return event{}, fmt.Errorf("not one whole JSON object: %w", err)
	}
	name, badName := field[customer](fields, "customer")
	address, badAddress := field[string](fields, "url")
	urgent, badUrgent := field[bool](fields, "urgent")
	if err := cmp.Or(badName, badAddress, badUrgent); err != nil {
		return event{}, err
	}
	if name == "" {
		return event{}, errors.New(`"customer" is missing: it must be a string or a number`)
	}
	address = strings.TrimSpace(address)
	host, err := hostOf(address)
	if err != nil {
		return event{}, err
	}
	return event{json: bytes.Clone(text), customer: string(name), url: address, host: host, urgent: urgent}, nil
}

// field returns the zero value for a field that is absent.
func field[T any](fields map[string]json.RawMessage, name string) (value T, err error) {
	if raw, ok := fields[name]; ok {
		err = json.Unmarshal(raw, &value)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%q must be a %v, not a JSON %s", name, wrong.Type, wrong.Value)
	}
	return value, err
}

// A customer is named by a JSON string or number. Any other value names none.
type customer string

func (c *customer) UnmarshalJSON(value []byte) error {
	var number json.Number
	if json.Unmarshal(value, (*string)(c)) != nil && json.Unmarshal(value, &number) == nil {
		*c = customer(number)
	}
	return nil
}

// hostOf returns one "name:port" for all the ways of writing it. Its errors leave
// the address out, as that may hold a secret.
func hostOf(address string) (string, error) {
	if address == "" {
		return "", errors.New(`"url" is missing`)
	}
	u, err := url.Parse(address)
	if err != nil {
		return "", fmt.Errorf(`"url" is malformed: %w`, errors.Unwrap(err))
	}
	port, ok := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	if !ok || u.Hostname() == "" {
		return "", errors.New(`"url" must begin with http:// or https:// and a host`)
	}
	number, err := strconv.ParseUint(cmp.Or(u.Port(), port), 10, 16)
	if err != nil {
		return "", errors.New(`"url" has a port above 65535`)
	}
	return net.JoinHostPort(strings.ToLower(u.Hostname()), strconv.FormatUint(number, 10)), nil
}
