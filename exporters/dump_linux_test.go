package exporters_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/vtdiag/vtdiag/dump"
	"github.com/vtdiag/vtdiag/exporters"
)

func TestDumpHandlerServesTheOwnProcess(t *testing.T) {
	response := httptest.NewRecorder()
	exporters.DumpHandler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/?all", nil))
	if body := response.Body.String(); response.Code != http.StatusOK || !strings.Contains(body, "testing.(*M).Run") {
		t.Errorf("got %d, and a dump without the main goroutine:\n%s", response.Code, body)
	}
}

func TestWhyHandlerLooksTwiceAtTheOwnProcess(t *testing.T) {
	response := httptest.NewRecorder()
	exporters.WhyHandler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/?format=json", nil))
	if d, err := dump.ReadJSON(response.Body); err != nil || d.Interval == 0 || len(d.Unmounted) == 0 {
		t.Errorf("got the status %d, %+v and %v", response.Code, d, err)
	}
}
