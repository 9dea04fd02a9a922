module github.com/vtdiag/vtdiag/bench

go 1.26.8

require (
	github.com/felixge/fgprof v0.9.5
	github.com/prometheus/procfs v0.23.0
	github.com/vtdiag/vtdiag v0.0.0-00010101000000-000000000000
	golang.org/x/sys v0.50.0
)

require (
	github.com/google/pprof v0.0.0-20240227163752-401108e1b7e7 // indirect
	golang.org/x/arch v0.33.0 // indirect
)

replace github.com/vtdiag/vtdiag => ../
