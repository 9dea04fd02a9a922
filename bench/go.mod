module github.com/vtdiag/vtdiag/bench

go 1.26.8

require (
	github.com/prometheus/procfs v0.23.0
	golang.org/x/sys v0.50.0
)

replace github.com/vtdiag/vtdiag => ../
