package schema_test

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/plugins"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

func TestMain(m *testing.M) {
	plugins.RegisterDefaultPlugins() // They bring the types of each panel's options, and of the queries.
	m.Run()
}

// The files are in the classic format, since only a recent Grafana reads its successor.
type classic = dashboard.Dashboard //nolint:staticcheck // it is deprecated for that successor

// validate returns an error if a dashboard has a field that Grafana's types lack,
// lacks one that they require, or has a value of the wrong type.
func validate(text []byte) error {
	// The strict decoder reports success as an empty list of errors, and then leaves its result incomplete.
	err := new(classic).UnmarshalJSONStrict(text)
	if faults, isList := errors.AsType[cog.BuildErrors](err); err != nil && (!isList || len(faults) > 0) {
		return err
	}
	var decoded classic
	if err := json.Unmarshal(text, &decoded); err != nil {
		return err
	}
	if err := decoded.Validate(); err != nil {
		return err
	}
	// The strict decoder skips unknown fields in some parts, such as fieldConfig.
	// Those are then missing when the dashboard is encoded again.
	again, err := json.Marshal(decoded)
	if err != nil {
		return err
	}
	given, err := pathsOf(text)
	if err != nil {
		return err
	}
	kept, err := pathsOf(again)
	if err != nil {
		return err
	}
	for path := range given {
		if !kept[path] {
			err = errors.Join(err, fmt.Errorf("unexpected field %s", path))
		}
	}
	return err
}

// pathsOf returns the place of every value in a JSON text.
func pathsOf(text []byte) (map[jsontext.Pointer]bool, error) {
	paths := map[jsontext.Pointer]bool{}
	for decoder := jsontext.NewDecoder(bytes.NewReader(text)); ; paths[decoder.StackPointer()] = true {
		if _, err := decoder.ReadToken(); errors.Is(err, io.EOF) {
			return paths, nil
		} else if err != nil {
			return nil, err
		}
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestDashboardsFitGrafanasTypes(t *testing.T) {
	paths, err := filepath.Glob("../grafana/*.json")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no dashboards: %v", err)
	}
	for _, path := range paths {
		if err := validate(read(t, path)); err != nil {
			t.Errorf("%s:\n%v", path, err)
		}
	}
}

func TestAMisspeltFieldIsRefusedInEveryPart(t *testing.T) {
	text := string(read(t, "../grafana/fleet.json"))
	for _, field := range []string{
		"graphTooltip", "allValue", "gridPos", "legendFormat", "noValue", "steps", "fillOpacity", "showLegend",
		"colorMode", "showHeader", "targetBlank",
	} {
		misspelt := strings.Replace(text, `"`+field+`":`, `"`+field+`x":`, 1)
		if err := validate([]byte(misspelt)); err == nil || !strings.Contains(err.Error(), field+"x") {
			t.Errorf("for %sx, got %v", field, err)
		}
	}
}
