package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/examples/internal/maintest"
	"github.com/bobbin/bobbin/internal/testenv"
	"github.com/bobbin/bobbin/profile"
)

func TestMain(m *testing.M) { maintest.Run(m, main) }

const (
	tidy   = "package p\n"
	untidy = "package  p\n"
)

// inTree moves the test to a new folder that holds files.
func inTree(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Dir(name), 0o777))
		must(t, os.WriteFile(name, []byte(text), 0o666))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type outcome struct {
	stdout, stderr string
	status         int
}

func finish(t *testing.T, cmd *exec.Cmd) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (o outcome) check(t *testing.T, status int, stdout string, inStderr ...string) {
	t.Helper()
	if o.status != status || o.stdout != stdout {
		t.Errorf("got status %d and\n%s\nwant status %d and\n%s\nstandard error:\n%s", o.status, o.stdout, status, stdout, o.stderr)
	}
	for _, want := range inStderr {
		if !strings.Contains(o.stderr, want) {
			t.Errorf("standard error lacks %q:\n%s", want, o.stderr)
		}
	}
}

// agreeWithGofmt checks fmtcheck against gofmt -l, and returns what it printed.
func agreeWithGofmt(t *testing.T, paths ...string) outcome {
	t.Helper()
	want := finish(t, exec.Command(testenv.Program(t, "gofmt"), append([]string{"-l"}, paths...)...))
	got := finish(t, maintest.Command(t, append([]string{"-j", "3"}, paths...)...))
	got.check(t, want.status, want.stdout)
	return got
}

func TestAgreesWithGofmt(t *testing.T) {
	inTree(t, map[string]string{
		"ok/tidy.go":            tidy,
		"order/a.go":            untidy,
		"order/a/z.go":          untidy,
		"order/a-b/c.go":        untidy,
		"order/B.go":            untidy,
		"order/é.go":            untidy,
		"names/.hidden.go":      untidy,
		"names/.git/x.go":       untidy,
		"names/_x.go":           untidy,
		"names/dir.go/x.go":     untidy,
		"names/testdata/x.go":   untidy,
		"names/notes.txt":       untidy,
		"names/UPPER.GO":        untidy,
		"style/imports.go":      "package p\n\nimport (\n\t\"os\"\n\t\"io\"\n)\n",
		"style/numbers.go":      "package p\n\nconst c = 0XFF\n",
		"style/crlf.go":         "package p\r\n",
		"style/bom.go":          "\uFEFFpackage p\n",
		"style/no_newline.go":   "package p",
		"style/unsimplified.go": "package p\n\nvar v = []T{T{}}\n",
		"bad/a_syntax.go":       "package p\n\nfunc {\n",
		"bad/declarations.go":   "func  f() {}\n",
		"bad/empty.go":          "",
		"bad/statements.go":     "x := 1\n",
		"bad/z.go":              untidy,
	})
	for _, args := range []string{
		".", "ok", "order", "style", "./order/../names//", "order/a.go ok order/a.go order",
		"names/notes.txt names/.hidden.go", "missing order", "bad/declarations.go", "bad/empty.go", "bad/statements.go",
	} {
		t.Run(args, func(t *testing.T) { agreeWithGofmt(t, strings.Fields(args)...) })
	}
}

func TestAgreesWithGofmtOnRealCode(t *testing.T) {
	goroot := finish(t, exec.Command(testenv.Program(t, "go"), "env", "GOROOT")).stdout
	if got := agreeWithGofmt(t, filepath.Join(strings.TrimSpace(goroot), "src", "go", "doc")); got.stdout == "" {
		t.Error("nothing was listed, so this tree shows little")
	}
}

func TestNamesEachTroubleAndChecksTheRest(t *testing.T) {
	inTree(t, map[string]string{"broken.go": "package p\n\nfunc {\n", "fragment.go": "x := 1\n", "z.go": untidy})
	finish(t, maintest.Command(t, "missing", ".")).check(t, exitTrouble, "z.go\n",
		"missing: ", "broken.go:3:6: ", "fragment.go:1:1: ", "4 of 4 files checked, 1 not formatted, 3 with errors")
}

func TestRefusesBadUsage(t *testing.T) {
	finish(t, maintest.Command(t)).check(t, exitTrouble, "", "usage:")
	finish(t, maintest.Command(t, "-j", "-1", ".")).check(t, exitTrouble, "", "flag -j")
}

func TestReportsAndSavesItsProfile(t *testing.T) {
	inTree(t, map[string]string{"a.go": untidy})
	got := finish(t, maintest.Command(t, "-profile", "out.json", "."))
	got.check(t, 0, "a.go\n", "walk-io", "check-cpu")
	if strings.Contains(got.stderr, "checking:") {
		t.Error("progress was written to a pipe")
	}

	saved, err := os.ReadFile("out.json")
	must(t, err)
	p, err := profile.Read(bytes.NewReader(saved))
	must(t, err)
	var text strings.Builder
	must(t, p.WriteText(&text))
	got.check(t, 0, "a.go\n", text.String())

	finish(t, maintest.Command(t, "-profile", "nowhere/out.json", ".")).check(t, exitTrouble, "a.go\n", "nowhere/out.json")
}
