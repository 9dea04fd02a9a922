package server

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAnAnswerIsWithheldIfTheProcessChangedWhileItWasRead(t *testing.T) {
	for isAllowed, status := range map[bool]int{true: http.StatusOK, false: http.StatusForbidden} {
		recorder := httptest.NewRecorder()
		allowedNow := true
		w := guard(recorder, func() bool { return allowedNow })
		allowedNow = isAllowed
		fmt.Fprint(w, "a secret")
		if body := recorder.Body.String(); recorder.Code != status || strings.Contains(body, "secret") != isAllowed {
			t.Errorf("if allowed is %v, got %d %q", isAllowed, recorder.Code, body)
		}
	}
}
