package dashboards_test

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"testing"
)

// These types have the fields that the tests of this package read. The module
// in the folder schema checks all fields against Grafana's own types.
type dashboard struct {
	UID, Title, Description string
	SchemaVersion           int
	Templating              struct{ List []variable }
	Panels                  []panel
}

type datasource struct{ Type, UID string }

type variable struct {
	Name, Type, Query, AllValue string
	Datasource                  datasource
	Multi, IncludeAll           bool
}

type panel struct {
	ID                       int
	Type, Title, Description string
	GridPos                  struct{ X, Y, W, H int }
	Datasource               datasource
	FieldConfig              struct{ Defaults struct{ Unit string } }
	Targets                  []query
}

type query struct {
	RefID, Expr, LegendFormat, Format string
	Datasource                        datasource
	Instant, Range                    bool
}

var legendLabel = regexp.MustCompile(`\{\{(\w+)\}\}`)

func loadDashboards(t *testing.T) []dashboard {
	t.Helper()
	paths, err := filepath.Glob("grafana/*.json")
	check(t, err)
	if len(paths) == 0 {
		t.Fatal("no dashboards found")
	}
	dashboards := make([]dashboard, len(paths))
	for i, path := range paths {
		if err := json.Unmarshal([]byte(readFile(t, path)), &dashboards[i]); err != nil {
			t.Fatalf("%s: %v", path, err)
		}
	}
	return dashboards
}

// A panelQuery is a query, with the uid of its dashboard.
type panelQuery struct {
	query
	dashboard string
}

// queriesOf returns every query by its name, which is "panel/refId".
func queriesOf(dashboards []dashboard) map[string]panelQuery {
	queries := map[string]panelQuery{}
	for _, d := range dashboards {
		for _, p := range d.Panels {
			for _, q := range p.Targets {
				queries[p.Title+"/"+q.RefID] = panelQuery{q, d.UID}
			}
		}
	}
	return queries
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
