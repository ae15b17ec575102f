package browsertest

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

const patience = 2 * time.Minute

type object = map[string]any

// A remote is a browser's process and the socket that controls it. Chromium's
// protocol and Firefox's wrap their commands, answers and events alike.
type remote struct {
	process *exec.Cmd
	socket  *websocket.Conn
	lastID  int
	session string // for Chromium, the tab to which commands go
	onEvent func(method string, params json.RawMessage)
}

// start runs a browser that prints its socket's address, and adds path to that.
func (r *remote) start(home, path, program string, args ...string) error {
	r.process = exec.Command(program, args...)
	r.process.Env = append(os.Environ(), "HOME="+home)
	log, err := r.process.StderrPipe()
	if err != nil {
		return err
	}
	if err := r.process.Start(); err != nil {
		return err
	}
	defer time.AfterFunc(patience, func() { _ = log.Close() }).Stop()
	listening := regexp.MustCompile(`listening on (ws://127\.0\.0\.1:\S+)`)
	var said string
	for lines := bufio.NewScanner(log); lines.Scan(); said += "\n" + lines.Text() {
		if address := listening.FindStringSubmatch(lines.Text()); address != nil {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return r.dial(address[1] + path)
		}
	}
	return fmt.Errorf("%s did not start:%s", program, said)
}

func (r *remote) dial(address string) (err error) {
	if r.socket, _, err = websocket.Dial(context.Background(), address, nil); err == nil { //nolint:bodyclose // Dial sees to it
		r.socket.SetReadLimit(-1)
	}
	return err
}

// stop asks the browser to quit, and kills it if it will not.
func (r *remote) stop(command string) {
	if r.process == nil || r.process.Process == nil {
		return
	}
	defer time.AfterFunc(10*time.Second, func() { _ = r.process.Process.Kill() }).Stop()
	if r.session = ""; r.socket != nil {
		_ = r.call(command, object{}, nil) // it may hang up before it answers
		_ = r.socket.CloseNow()
	}
	_ = r.process.Wait()
}

// call sends a command, and hands on events until the answer comes.
func (r *remote) call(method string, params object, result any) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	r.lastID++
	command := object{"id": r.lastID, "method": method, "params": params}
	if r.session != "" {
		command["sessionId"] = r.session
	}
	for err := wsjson.Write(ctx, r.socket, command); ; {
		var m struct {
			ID                    int
			Method, Message       string
			Params, Result, Error json.RawMessage
		}
		if err == nil {
			err = wsjson.Read(ctx, r.socket, &m)
		}
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", method, err)
		case m.ID != r.lastID:
			r.onEvent(m.Method, m.Params)
		case m.Error != nil:
			return fmt.Errorf("%s: %s %s", method, m.Error, m.Message)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(m.Result, result)
		}
	}
}
