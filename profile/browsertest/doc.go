// Package browsertest drives the profile's web page in headless Chromium. It is
// a module of its own so that users of bobbin do not depend on the driver.
//
// To look at the page in both color schemes, run
//
//	go test -run Schemes -screenshots DIR
package browsertest
