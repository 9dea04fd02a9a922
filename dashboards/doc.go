// Package dashboards has no code. Its folder holds the Grafana dashboards and
// the alert rules, and its tests run them against a real Prometheus.
package dashboards
