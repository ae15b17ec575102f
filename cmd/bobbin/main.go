// Bobbin reads the profiles that package profile saves.
//
// Usage:
//
//	bobbin report [-format text|csv|html] [-o FILE] PROFILE
//	bobbin diff OLD NEW
//
// Report writes a profile as text, a CSV table or a web page. Without -format,
// a FILE that ends in .csv, .html or .htm gets that format, and any other text.
// Diff compares two profiles phase by phase, then their critical paths and what
// held their tasks. A profile named "-" is read from standard input.
//
// The exit status is 1 if a file cannot be read or written, and 2 if the command
// line is wrong. A failure leaves an existing output file as it was.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/bobbin/bobbin/internal/display"
	"github.com/bobbin/bobbin/profile"
)

const usage = `usage: bobbin report [-format text|csv|html] [-o FILE] PROFILE
       bobbin diff OLD NEW

report  writes a saved profile as text, a CSV table or a web page, to standard
        output or to FILE; without -format, FILE's extension decides (.csv,
        .html), and otherwise it is text
diff    compares two saved profiles: phases, critical path and time held

A profile named - is read from standard input.
`

// A usageError is a fault in the command line.
type usageError struct{ error }

func misuse(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// A command is one run of the program.
type command struct {
	stdin          io.Reader
	stdout, stderr io.Writer
}

func main() {
	os.Exit(command{os.Stdin, os.Stdout, os.Stderr}.main(os.Args[1:]))
}

// main returns the exit status.
func (c command) main(args []string) int {
	err := c.run(args)
	if errors.Is(err, flag.ErrHelp) {
		_, err = io.WriteString(c.stdout, usage)
	}
	if err == nil {
		return 0
	}
	message, status := "bobbin: "+display.Text(err.Error())+"\n", 1
	if errors.As(err, new(usageError)) {
		message, status = message+"\n"+usage, 2
	}
	fmt.Fprint(c.stderr, message)
	return status
}

func (c command) run(args []string) error {
	if len(args) == 0 {
		return misuse("no command given")
	}
	switch args[0] {
	case "report":
		return c.report(args[1:])
	case "diff":
		return c.diff(args[1:])
	case "help", "-h", "-help", "--help":
		return flag.ErrHelp
	}
	return misuse("unknown command %q", args[0])
}

// parse sets the flags, which may also follow the operands, and returns one
// operand for each of names.
func parse(flags *flag.FlagSet, args []string, names ...string) ([]string, error) {
	flags.SetOutput(io.Discard)
	var operands []string
	for len(args) > 0 {
		if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
			return nil, err
		} else if err != nil {
			return nil, usageError{err}
		}
		if args = flags.Args(); len(args) > 0 {
			operands, args = append(operands, args[0]), args[1:]
		}
	}
	if len(operands) != len(names) {
		return nil, misuse("%s takes %s, and got %s", flags.Name(), strings.Join(names, " and "), display.Plural(len(operands), "argument"))
	}
	return operands, nil
}

// load reads the profile in a file, or on standard input if path is "-".
func (c command) load(path string) (*profile.Profile, error) {
	name, input := "standard input", c.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close() //nolint:errcheck // only read
		name, input = path, file
	}
	p, err := profile.Read(input)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", name, strings.TrimPrefix(err.Error(), "profile: "))
	}
	return p, nil
}
