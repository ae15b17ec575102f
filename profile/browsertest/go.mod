module github.com/bobbin/bobbin/profile/browsertest

go 1.26.0

require (
	github.com/coder/websocket v1.8.16
	github.com/bobbin/bobbin v0.0.0
)

require golang.org/x/sys v0.50.0 // indirect

replace github.com/bobbin/bobbin => ../..
