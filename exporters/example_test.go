package exporters_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/vtdiag/vtdiag/agent"
	"github.com/vtdiag/vtdiag/exporters"
)

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	var a agent.Agent
	registry := prometheus.NewRegistry()
	registry.MustRegister(exporters.NewCollector(a.Stats))
	go a.Run(ctx) //nolint:errcheck // it prints why it cannot start

	admin := http.NewServeMux()
	admin.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	admin.Handle("/debug/vtdiag", exporters.DumpHandler())

	response := httptest.NewRecorder()
	admin.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	fmt.Println(response.Code)
	// Output: 200
}
