package dashboards_test

import (
	"image"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const fleetDashboard = "vtdiag-fleet"

var chosenDatasource = datasource{Type: "prometheus", UID: "${datasource}"}

func TestDashboardsAreWellFormed(t *testing.T) {
	uids, titles := map[string]bool{}, map[string]bool{}
	for _, d := range loadDashboards(t) {
		t.Run(d.Title, func(t *testing.T) {
			if d.UID == "" || uids[d.UID] || d.Title == "" || d.Description == "" || d.SchemaVersion == 0 {
				t.Error("want a uid of its own, a title, a description and a schema version")
			}
			uids[d.UID] = true
			filters := []string{"job", "instance", "process"}
			if d.UID == fleetDashboard {
				filters = append(filters, "pid")
			}
			checkVariables(t, d.Templating.List, filters)
			checkLayout(t, d.Panels)
			for _, p := range d.Panels {
				if p.Type == "row" {
					continue
				}
				if titles[p.Title] {
					t.Errorf("two panels have the title %q, by which the live tests know them", p.Title)
				}
				titles[p.Title] = true
				checkPanel(t, p, filters)
			}
		})
	}
}

func checkVariables(t *testing.T, variables []variable, filters []string) {
	t.Helper()
	var names []string
	for _, v := range variables {
		names = append(names, v.Name)
		if v.Name == "datasource" {
			if v.Type != "datasource" || v.Query != "prometheus" {
				t.Errorf("%+v does not choose a Prometheus", v)
			}
		} else if v.Type != "query" || v.Datasource != chosenDatasource ||
			!v.Multi || !v.IncludeAll || v.AllValue != ".*" {
			// Only ".*" also matches the series that lack the label.
			t.Errorf("%+v: want a query of the chosen data source, with .* for All", v)
		}
	}
	if want := append([]string{"datasource"}, filters...); !slices.Equal(names, want) {
		t.Errorf("the variables are %q, want %q", names, want)
	}
}

func checkLayout(t *testing.T, panels []panel) {
	t.Helper()
	const columns = 24
	area := func(p panel) image.Rectangle {
		return image.Rect(0, 0, p.GridPos.W, p.GridPos.H).Add(image.Pt(p.GridPos.X, p.GridPos.Y))
	}
	for i, p := range panels {
		if a := area(p); p.ID <= 0 || p.Title == "" || a.Empty() || a.Min.X < 0 || a.Min.Y < 0 || a.Max.X > columns {
			t.Errorf("panel %d %q at %v: want an id, a title and a place on the grid", p.ID, p.Title, a)
		}
		for _, earlier := range panels[:i] {
			if p.ID == earlier.ID || p.Title == earlier.Title || area(p).Overlaps(area(earlier)) {
				t.Errorf("%q and %q share an id, a title or a place", earlier.Title, p.Title)
			}
		}
	}
}

func checkPanel(t *testing.T, p panel, filters []string) {
	t.Helper()
	if !slices.Contains([]string{"stat", "table", "bargauge", "timeseries"}, p.Type) {
		t.Errorf("%s: unknown type %q", p.Title, p.Type)
	}
	unit := p.FieldConfig.Defaults.Unit
	if !slices.Contains([]string{"none", "short", "s", "ops", "percentunit"}, unit) {
		t.Errorf("%s: unknown unit %q", p.Title, unit)
	}
	if p.Description == "" || p.Datasource != chosenDatasource || len(p.Targets) == 0 {
		t.Errorf("%s: want a description, the chosen data source and a query", p.Title)
	}
	for i, q := range p.Targets {
		if q.RefID != string(rune('A'+i)) || q.Datasource != chosenDatasource || q.LegendFormat == "" {
			t.Errorf("%s: query %d needs the next refId, the chosen data source and a legend", p.Title, i)
		}
		graph := p.Type == "timeseries"
		if q.Range != graph || q.Instant == graph || (q.Format == "table") != (p.Type == "table") {
			t.Errorf("%s/%s: the kind of query does not suit a %s", p.Title, q.RefID, p.Type)
		}
		// A stat sums up all targets. Everything else must say which it shows.
		if p.Type != "stat" && !strings.HasSuffix(q.LegendFormat, "{{instance}} {{process}} {{pid}}") {
			t.Errorf("%s/%s: the legend %q does not name the target", p.Title, q.RefID, q.LegendFormat)
		}
		for _, s := range selector.FindAllString(q.Expr, -1) {
			for _, label := range filters {
				if !strings.Contains(s, label+`=~"$`+label+`"`) {
					t.Errorf("%s/%s: %s ignores the variable %s", p.Title, q.RefID, s, label)
				}
			}
		}
	}
}

var selector = regexp.MustCompile(`vtdiag_\w+(\{[^}]*\})?`)
