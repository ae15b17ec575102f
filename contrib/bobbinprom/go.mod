module github.com/bobbin/bobbin/contrib/bobbinprom

go 1.26.0

replace github.com/bobbin/bobbin => ../..

require (
	github.com/prometheus/client_golang v1.25.0
	github.com/bobbin/bobbin v0.0.0-20270101072236-0a85d2a71530
)

require (
	github.com/beorn7/perks v1.0.1 // indirect
	github.com/cespare/xxhash/v2 v2.3.0 // indirect
	github.com/kylelemons/godebug v1.1.0 // indirect
	github.com/munnerz/goautoneg v0.0.0-20191010083416-a7dc8b61c822 // indirect
	github.com/prometheus/client_model v0.6.3 // indirect
	github.com/prometheus/common v0.72.0 // indirect
	github.com/prometheus/procfs v0.22.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
	google.golang.org/protobuf v1.36.12 // indirect
)
