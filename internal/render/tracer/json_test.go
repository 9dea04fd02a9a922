package tracer

import (
	"encoding/json"
	"testing"

	"pgregory.net/rapid"

	"github.com/vtdiag/vtdiag/internal/render/printable"
	"github.com/vtdiag/vtdiag/internal/testtarget/testevents"
)

func TestTheEncoderAgreesWithPackageJSON(t *testing.T) {
	var encoder JSONEncoder
	rapid.Check(t, func(t *rapid.T) {
		e := testevents.Event().Draw(t, "event")
		want, err := json.Marshal(e)
		if got := encoder.Append(nil, &e); err != nil || string(got) != string(printable.JSON(want))+"\n" {
			t.Fatalf("got\n%swant\n%s (%v)", got, want, err)
		}
	})
}
