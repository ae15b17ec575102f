package main

import (
	"bytes"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bobbin/bobbin/profile"
)

var formats = map[string]func(*profile.Profile, io.Writer) error{
	"text": (*profile.Profile).WriteText,
	"csv":  (*profile.Profile).WriteCSV,
	"html": (*profile.Profile).WriteHTML,
}

func (c command) report(args []string) error {
	flags := flag.NewFlagSet("report", flag.ContinueOnError)
	format := flags.String("format", "", "")
	output := flags.String("o", "-", "")
	operands, err := parse(flags, args, "PROFILE")
	if err != nil {
		return err
	}
	if *format == "" {
		*format = formatOf(*output)
	}
	write, ok := formats[*format]
	switch {
	case !ok:
		return misuse("unknown format %q: use text, csv or html", *format)
	case *output == "":
		return misuse("-o needs a file name")
	case *output != "-" && c.isProfile(*output, operands[0]):
		return misuse("-o %s would overwrite the profile itself", *output)
	}
	p, err := c.load(operands[0])
	if err != nil {
		return err
	}
	var report bytes.Buffer
	if err := write(p, &report); err != nil {
		return err
	}
	if *output == "-" {
		_, err := report.WriteTo(c.stdout)
		return err
	}
	if err := replaceFile(*output, report.Bytes()); err != nil {
		return fmt.Errorf("cannot write %s: %w", *output, err)
	}
	return nil
}

// formatOf returns the format that a file's extension asks for.
func formatOf(path string) string {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".html", ".htm":
		return "html"
	case ".csv":
		return "csv"
	}
	return "text"
}

// isProfile reports whether output is the file that load would read for path.
func (c command) isProfile(output, path string) bool {
	in, inErr := os.Stat(path)
	if file, ok := c.stdin.(*os.File); ok && path == "-" {
		in, inErr = file.Stat()
	}
	out, outErr := os.Stat(output)
	// A terminal can be both, and loses nothing.
	return inErr == nil && outErr == nil && os.SameFile(in, out) && out.Mode().IsRegular()
}

// replaceFile gives a file new contents, or else leaves it as it was.
func replaceFile(path string, data []byte) error {
	old, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if _, err := os.Readlink(path); err == nil { // a link must stay one
			return os.WriteFile(path, data, 0o666)
		}
	case err != nil:
		return err
	case !old.Mode().IsRegular(): // a device or a pipe must stay one
		return os.WriteFile(path, data, old.Mode().Perm())
	default:
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	mode := fs.FileMode(0o666)
	if old != nil {
		mode = old.Mode().Perm()
	}
	temp := filepath.Join(filepath.Dir(path), ".bobbin-"+rand.Text())
	defer os.Remove(temp) //nolint:errcheck // gone already if all went well
	if err := os.WriteFile(temp, data, mode); err != nil {
		return errors.Unwrap(err) // without the temporary name
	}
	if old != nil {
		_ = os.Chmod(temp, mode) // undoes the umask, on a file system that has modes
	}
	return os.Rename(temp, path)
}
