package testtarget

import (
	"io"
	"net/http"
	"testing"
)

// Get returns the body at url, and fails the test unless the status is 200.
func Get(t testing.TB, url string) []byte {
	t.Helper()
	client := http.Client{Timeout: waitLimit}
	response, err := client.Get(url)
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	if response.StatusCode != http.StatusOK {
		t.Fatalf("GET %s: %s: %s", url, response.Status, body)
	}
	return body
}
