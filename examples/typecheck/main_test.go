package main

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/examples/internal/maintest"
	"github.com/bobbin/bobbin/internal/testenv"
	"github.com/bobbin/bobbin/profile"
)

func TestMain(m *testing.M) { maintest.Run(m, main) }

func TestCriticalPathFollowsTheImports(t *testing.T) {
	files := map[string]string{"a/a.go": `import _ "m/b"`, "b/b.go": `import _ "m/c"`, "c/c.go": ""}
	inModule(t, files)
	for _, workers := range []string{"1", "4"} {
		must(t, maintest.Command(t, "-j", workers, "-profile", "saved.json", "./a").Run())
		saved, err := os.ReadFile("saved.json")
		must(t, err)
		p, err := profile.Read(bytes.NewReader(saved))
		must(t, err)
		var names []string
		for _, step := range p.Path.Steps {
			if task := step.Task; task != nil && (strings.HasPrefix(task.Name, "check(") || strings.HasPrefix(task.Name, "declare(")) {
				names = append(names, task.Name)
			}
		}
		got, want := strings.Join(slices.Compact(names), " "), "check(m/a) declare(m/b) declare(m/c) declare(m/b) check(m/a)"
		if got != want {
			t.Errorf("on %s workers the path is %s, want %s", workers, got, want)
		}
	}
}

// inModule moves the test to a new module m. Each file gets a package clause as its first line.
func inModule(t *testing.T, files map[string]string) {
	t.Helper()
	testenv.Program(t, "go")
	t.Setenv("GOPROXY", "off")
	t.Setenv("GOWORK", "off")
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("go.mod", []byte("module m\n\ngo 1.21\n"), 0o666))
	for name, text := range files {
		save(t, name, text)
	}
}

// save replaces a file in one step, so that a watcher cannot see it half written.
func save(t *testing.T, name, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(name), 0o777))
	must(t, os.WriteFile("draft", []byte("package "+filepath.Dir(name)+"\n"+text+"\n"), 0o666))
	must(t, os.Rename("draft", name))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// want runs typecheck, and checks that its lines begin as those of output do.
func want(t *testing.T, status int, output string, args ...string) {
	t.Helper()
	cmd := maintest.Command(t, args...)
	got, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status || !linesBegin(string(got), output) {
		t.Errorf("got %v and\n%s\nwant status %d and\n%s", err, got, status, output)
	}
}

func linesBegin(text, prefixes string) bool {
	got := strings.Split(strings.TrimSpace(filepath.ToSlash(text)), "\n")
	want := strings.Split(strings.TrimSpace(prefixes), "\n")
	for i := range min(len(got), len(want)) {
		if !strings.HasPrefix(got[i], want[i]) {
			return false
		}
	}
	return len(got) == len(want)
}

func TestReportsErrorsInOrderAndGoesOn(t *testing.T) {
	inModule(t, map[string]string{
		"body/z.go":   "func F() { unused := 1 }",
		"body/a.go":   "func G() int {\n\tfor range 3 {}\n\treturn \"one\"\n}",
		"user/u.go":   "import \"m/body\"\nvar _ string = body.G()",
		"decl/d.go":   "type T missing\nvar T int",
		"near/n.go":   `import _ "m/decl"`,
		"far/f.go":    `import _ "m/near"`,
		"syntax/s.go": "func {",
		"lost/l.go":   `import _ "m/nowhere"`,
		"fine/f.go":   "import \"unsafe\"\nconst Size = unsafe.Sizeof(0)",
	})
	for _, jobs := range []string{"1", "8"} {
		want(t, exitErrors, `
body/a.go:3:12: cannot range over 3 (untyped int constant): requires go1.22
body/a.go:4:9: cannot use "one"
body/z.go:2:12: declared and not used: unused
decl/d.go:2:8: undefined: missing
decl/d.go:3:5: T redeclared in this block
	decl/d.go:2:6: other declaration of T
lost/l.go:2:8: package m/nowhere is not in std
syntax/s.go:2:6: expected 'IDENT', found '{'
user/u.go:3:16: cannot use body.G()
typecheck: skipped m/far: it needs m/decl, which has errors
typecheck: skipped m/lost: it needs m/nowhere, which has errors
typecheck: skipped m/near: it needs m/decl, which has errors
typecheck: packages: 8, unchanged: 0, skipped: 3, errors: 8`, "-j", jobs, "./...")
	}
	want(t, 0, "typecheck: packages: 1, unchanged: 0, skipped: 0, errors: 0", "./fine")
	want(t, exitErrors, `
decl/d.go:2:8: undefined: missing
decl/d.go:3:5: T redeclared
	decl/d.go:2:6: other
typecheck: skipped m/far: it needs m/decl
typecheck: packages: 1,`, "./far")
}

func TestNamesEachImportCycle(t *testing.T) {
	inModule(t, map[string]string{
		"a/a.go":    "import _ \"unsafe\"\nimport _ \"m/c\"",
		"b/b.go":    `import _ "m/a"`,
		"c/c.go":    `import _ "m/b"`,
		"self/s.go": "import _ \"m/a\"\nimport _ \"m/self\"",
		"top/t.go":  `import _ "m/b"`,
		"z/z.go":    "var _ int = nil",
	})
	for _, jobs := range []string{"1", "8"} {
		want(t, exitErrors, `
a/a.go:3:10: import cycle: m/a imports m/c imports m/b imports m/a
self/s.go:3:10: import cycle: m/self imports m/self
z/z.go:2:13: cannot use nil
typecheck: skipped m/a: it is on an import cycle
typecheck: skipped m/b: it is on an import cycle
typecheck: skipped m/c: it is on an import cycle
typecheck: skipped m/self: it is on an import cycle
typecheck: skipped m/top: it needs m/a, which is on an import cycle
typecheck: packages: 6, unchanged: 0, skipped: 5, errors: 3`, "-j", jobs, "./...")
	}
}

func TestRefusesBadPatterns(t *testing.T) {
	inModule(t, map[string]string{"a/a.go": ""})
	want(t, exitTrouble, "typecheck: ./nowhere: stat", "./a", "./nowhere")
	want(t, exitTrouble, "go: warning\ntypecheck: no packages match m/z/...", "m/z/...")
	want(t, exitTrouble, "typecheck: ./nowhere: stat", "-watch", "./nowhere")
	must(t, os.WriteFile("go.mod", []byte("nonsense\n"), 0o666))
	want(t, exitTrouble, "go: errors parsing go.mod\ngo.mod:1: unknown directive\ntypecheck: go list: exit status 1", "./...")
}

func TestNamesAFileThatCannotBeRead(t *testing.T) {
	inModule(t, map[string]string{"a/a.go": ""})
	if err := os.Symlink("nothing", "a/link.go"); err != nil {
		t.Skip(err)
	}
	got, err := maintest.Command(t, "./a").Output()
	if err == nil || !strings.Contains(string(got), "link.go: ") {
		t.Errorf("got %v and %q, want an error that names the file", err, got)
	}
}

func TestReadsFilesAsWindowsSavesThem(t *testing.T) {
	inModule(t, map[string]string{"a/a.go": ""})
	must(t, os.WriteFile("a/a.go", []byte("\ufeffpackage a\r\n\r\nconst s = `a\r\nb`\r\nvar _ int = s\r\n"), 0o666))
	want(t, exitErrors, "a/a.go:5:13: cannot use s\ntypecheck: packages: 1,", "./a")
}

func TestEscapesControlCharactersOfTheSource(t *testing.T) {
	inModule(t, map[string]string{"a/a.go": "var _ int = `\x1b[2Jé`"})
	want(t, exitErrors, "a/a.go:2:13: cannot use `\\x1b[2Jé`\ntypecheck: packages: 1,", "./a")
}

func TestFindsNoErrorInStd(t *testing.T) {
	testenv.SkipUnderRace(t)
	inModule(t, nil)
	want(t, 0, "typecheck: packages: ", "std")
}

func TestSavesAProfile(t *testing.T) {
	inModule(t, map[string]string{"a/a.go": ""})
	if out, err := maintest.Command(t, "-profile", "saved.json", "./a").CombinedOutput(); err != nil || !strings.Contains(string(out), "typecheck-cpu") {
		t.Errorf("got %v and\n%s\nwant a report on the pool", err, out)
	}
	saved, err := os.ReadFile("saved.json")
	must(t, err)
	if _, err := profile.Read(strings.NewReader(string(saved))); err != nil || !strings.Contains(string(saved), "check(m/a)") {
		t.Errorf("the profile lacks the package's task, or cannot be read: %v", err)
	}
}

// A watcher is typecheck -watch, running.
type watcher struct {
	cmd    *exec.Cmd
	output *bufio.Reader
}

func startWatcher(t *testing.T, args ...string) watcher {
	t.Helper()
	cmd := maintest.Command(t, append([]string{"-watch"}, args...)...)
	output, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = cmd.Stdout
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test kills it
	return watcher{cmd, bufio.NewReader(output)}
}

// want reads as many lines as output has.
func (w watcher) want(t *testing.T, output string) {
	t.Helper()
	got := ""
	for range strings.Lines(strings.TrimSpace(output)) {
		line, err := w.output.ReadString('\n')
		must(t, err)
		got += line
	}
	if !linesBegin(got, output) {
		t.Fatalf("got\n%s\nwant\n%s", got, output)
	}
}

func TestWatchChecksOnlyWhatAChangeCanAffect(t *testing.T) {
	const base = "func F() int { return 1 }"
	inModule(t, map[string]string{
		"base/b.go":  base,
		"user/u.go":  "import \"m/base\"\nvar _ int = base.F()",
		"other/o.go": "",
	})
	w := startWatcher(t, "./...")
	w.want(t, "typecheck: packages: 3, unchanged: 0, skipped: 0, errors: 0")
	for _, edit := range []struct{ file, text, want string }{
		{"base/b.go", base, "typecheck: packages: 3, unchanged: 3, skipped: 0, errors: 0"},
		{"base/b.go", "// F is new.\nfunc F() int { return nil }", "base/b.go:3:23: cannot use nil\ntypecheck: packages: 3, unchanged: 2"},
		{"base/b.go", "func F() bool { return true }", "user/u.go:3:13: cannot use base.F()\ntypecheck: packages: 3, unchanged: 1"},
		{"base/b.go", "import _ \"m/user\"\n" + base, "base/b.go:2:10: import cycle\ntypecheck: skipped\ntypecheck: skipped\ntypecheck: packages: 3, unchanged: 1"},
		{"base/b.go", base, "typecheck: packages: 3, unchanged: 1, skipped: 0, errors: 0"},
		{"other/more.go", "var _ = x", "other/more.go:2:9: undefined: x\ntypecheck: packages: 3, unchanged: 2"},
	} {
		save(t, edit.file, edit.text)
		w.want(t, edit.want)
	}
	must(t, os.Remove("other/more.go"))
	w.want(t, "typecheck: packages: 3, unchanged: 2, skipped: 0, errors: 0")
	save(t, "fresh/f.go", `import _ "m/user"`)
	w.want(t, "typecheck: packages: 4, unchanged: 3, skipped: 0, errors: 0")
}

func TestWatchFollowsAnErrorInADependencyAsItMoves(t *testing.T) {
	inModule(t, map[string]string{"a/a.go": `import _ "m/b"`, "b/b.go": "var X missing"})
	w := startWatcher(t, "./a")
	w.want(t, "b/b.go:2:7: undefined\ntypecheck: skipped m/a\ntypecheck: packages: 1")
	save(t, "b/b.go", "// X is lower now.\nvar X missing")
	w.want(t, "b/b.go:3:7: undefined\ntypecheck: skipped m/a\ntypecheck: packages: 1")
}

func TestInterruptJoinsAndStillSavesTheProfile(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot be sent an interrupt")
	}
	inModule(t, map[string]string{"a/a.go": ""})
	w := startWatcher(t, "-profile", "saved.json", "./a")
	w.want(t, "typecheck: packages: 1")
	must(t, w.cmd.Process.Signal(os.Interrupt))
	rest, err := io.ReadAll(w.output)
	must(t, err)
	if err := w.cmd.Wait(); w.cmd.ProcessState.ExitCode() != exitInterrupted || !strings.HasSuffix(string(rest), "typecheck: interrupted\n") {
		t.Errorf("got %v and\n%s", err, rest)
	}
	_, err = os.Stat("saved.json")
	must(t, err)
}
