module github.com/vtdiag/vtdiag/dashboards/schema

go 1.27.0

require github.com/grafana/grafana-foundation-sdk/go v0.0.22
