module github.com/bobbin/bobbin/bench

go 1.26.0

require github.com/bobbin/bobbin v0.0.0

replace github.com/bobbin/bobbin => ..
