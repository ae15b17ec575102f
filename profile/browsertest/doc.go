// Package browsertest drives the web pages in headless Chromium and Firefox. It
// is a module of its own so that users of bobbin do not depend on the driver.
//
// To look at the pages in both color schemes and on a phone, run
//
//	go test -run Schemes -screenshots DIR
package browsertest
