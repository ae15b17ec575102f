package browsertest

import (
	"encoding/json"
	"errors"
	"os"
)

// chromium speaks the DevTools protocol.
type chromium struct {
	remote
	watch
}

func (c *chromium) launch(program, home string, dark bool) error {
	c.onEvent = c.event
	args := []string{
		"--headless", "--remote-debugging-port=0", "--user-data-dir=" + home, "--no-first-run", "--disable-gpu", "--disable-dev-shm-usage",
		"--disable-background-networking", "--disable-component-update", "--disable-quic", "--hide-scrollbars",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it will not start as root otherwise
	}
	if err := c.start(home, "", program, args...); err != nil {
		return err
	}
	var tab struct{ TargetID, SessionID string }
	if err := c.call("Target.createTarget", object{"url": "about:blank"}, &tab); err != nil {
		return err
	}
	if err := c.call("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}, &tab); err != nil {
		return err
	}
	c.session = tab.SessionID
	scheme := map[bool]string{false: "light", true: "dark"}[dark]
	return errors.Join(
		c.call("Runtime.enable", object{}, nil),
		c.call("Network.enable", object{}, nil),
		c.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": scheme}}}, nil))
}

func (c *chromium) quit() { c.stop("Browser.close") }

func (c *chromium) event(method string, params json.RawMessage) {
	switch method {
	case "Runtime.exceptionThrown":
		c.threw(params)
	case "Network.requestWillBeSent":
		c.asked(params)
	}
}

func (c *chromium) resize(width, height int) error {
	return c.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
}

func (c *chromium) navigate(address string) error {
	if err := c.call("Page.navigate", object{"url": address}, nil); err != nil {
		return err
	}
	_, err := c.evaluate(`new Promise((done) => document.readyState === "complete" ? done("") : addEventListener("load", () => done("")))`)
	return err
}

func (c *chromium) evaluate(script string) (string, error) {
	var e evaluation
	err := c.call("Runtime.evaluate", object{"expression": script, "awaitPromise": true}, &e)
	return e.Result.Value, errors.Join(err, e.err())
}

func (c *chromium) screenshot() ([]byte, error) {
	var shot struct{ Data []byte }
	err := c.call("Page.captureScreenshot", object{}, &shot)
	return shot.Data, err
}

func (c *chromium) mouse(kind, button string, at point) error {
	return c.call("Input.dispatchMouseEvent", object{"type": kind, "x": at.X, "y": at.Y, "button": button, "clickCount": 1}, nil)
}

func (c *chromium) hover(at point) error { return c.mouse("mouseMoved", "none", at) }

func (c *chromium) drag(from, to point) error {
	return errors.Join(c.hover(from), c.mouse("mousePressed", "left", from), c.mouse("mouseMoved", "left", to), c.mouse("mouseReleased", "left", to))
}

func (c *chromium) touch(from, to []point) error {
	send := func(kind string, fingers []point) error {
		points := []object{}
		for i, at := range fingers {
			points = append(points, object{"id": i, "x": at.X, "y": at.Y})
		}
		return c.call("Input.dispatchTouchEvent", object{"type": kind, "touchPoints": points}, nil)
	}
	return errors.Join(send("touchStart", from), send("touchMove", to), send("touchEnd", nil))
}

func (c *chromium) press(key string) error {
	down := object{"type": "keyDown", "key": key, "text": key}
	if named, ok := namedKeys[key]; ok {
		down["windowsVirtualKeyCode"], down["text"] = named.code, named.text
	}
	return errors.Join(c.call("Input.dispatchKeyEvent", down, nil), c.call("Input.dispatchKeyEvent", object{"type": "keyUp", "key": key}, nil))
}
