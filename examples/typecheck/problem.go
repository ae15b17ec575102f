package main

import (
	"cmp"
	"errors"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// A problem is an error in the packages.
type problem struct {
	at      token.Position
	message string
}

func (p problem) String() string { return printable(shortPosition(p.at) + ": " + p.message) }

// printable escapes what could steer a terminal, since messages quote the source.
func printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) || r == '\n' || r == '\t' {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

func byPosition(a, b problem) int {
	return cmp.Or(cmp.Compare(a.at.Filename, b.at.Filename), cmp.Compare(a.at.Line, b.at.Line),
		cmp.Compare(a.at.Column, b.at.Column), cmp.Compare(a.message, b.message))
}

// shortPosition names a file below the working directory by its relative path.
func shortPosition(at token.Position) string {
	if dir, err := os.Getwd(); err == nil {
		at.Filename = strings.TrimPrefix(at.Filename, dir+string(filepath.Separator))
	}
	return at.String()
}

func appendTypeError(problems []problem, err types.Error) []problem {
	at := err.Fset.Position(err.Pos)
	if more, ok := strings.CutPrefix(err.Msg, "\t"); ok && len(problems) > 0 {
		problems[len(problems)-1].message += "\n\t" + problem{at, more}.String()
		return problems
	}
	return append(problems, problem{at, err.Msg})
}

func unreadable(file string, err error) problem {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return problem{token.Position{Filename: file}, "cannot read: " + err.Error()}
}

var listedPosition = regexp.MustCompile(`^(.+):(\d+):(\d+)$`)

// unlistable returns the error that go list has for p.
func unlistable(p *listing) problem {
	at := token.Position{Filename: cmp.Or(p.Error.Pos, p.ImportPath)}
	if m := listedPosition.FindStringSubmatch(p.Error.Pos); m != nil {
		at.Filename, _ = filepath.Abs(m[1])
		at.Line, _ = strconv.Atoi(m[2])
		at.Column, _ = strconv.Atoi(m[3])
	}
	message := strings.TrimPrefix(strings.TrimSpace(p.Error.Err), "# "+p.ImportPath+"\n") // as cgo's begin
	return problem{at, message}
}
