// Package schema has no code. Its tests check the dashboards against Grafana's own
// types. It is a module of its own, so that vtdiag does not depend on those.
package schema
