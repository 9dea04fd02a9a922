package dashboards_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// These types list every field that a dashboard may have, so a misspelt one,
// which Grafana would ignore, fails to decode.
type dashboard struct {
	UID, Title, Description, Refresh string
	Tags                             []string
	SchemaVersion, GraphTooltip      int
	Editable                         bool
	Time                             struct{ From, To string }
	Links                            []struct {
		Type, Title           string
		Tags                  []string
		IncludeVars, KeepTime bool
	}
	Templating struct{ List []variable }
	Panels     []panel
}

type datasource struct{ Type, UID string }

type variable struct {
	Name, Label, Type, Query, AllValue string
	Datasource                         datasource
	Refresh, Sort                      int
	Multi, IncludeAll                  bool
	Current                            struct{ Text, Value string }
}

type panel struct {
	ID                       int
	Type, Title, Description string
	GridPos                  struct{ X, Y, W, H int }
	Collapsed                bool
	Datasource               datasource
	FieldConfig              struct{ Defaults fieldDefaults }
	Options                  panelOptions
	Targets                  []query
	Transformations          []struct {
		ID      string
		Options struct{ ExcludeByName map[string]bool }
	}
}

type fieldDefaults struct {
	Unit, NoValue string
	Min           float64
	Color         struct{ Mode string }
	Thresholds    struct {
		Mode  string
		Steps []struct {
			Color string
			Value float64
		}
	}
	Custom struct {
		FillOpacity int
		ShowPoints  string
		Stacking    struct{ Mode string }
	}
}

type panelOptions struct {
	ColorMode, GraphMode, Orientation, DisplayMode string
	ShowHeader                                     bool
	Tooltip                                        struct{ Mode, Sort string }
	ReduceOptions                                  struct {
		Calcs  []string
		Values bool
	}
	Legend struct {
		ShowLegend             bool
		DisplayMode, Placement string
		Calcs                  []string
	}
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
		file, err := os.Open(path)
		check(t, err)
		defer file.Close()
		decoder := json.NewDecoder(file)
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&dashboards[i]); err != nil {
			t.Fatalf("%s: %v", path, err)
		}
	}
	return dashboards
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
