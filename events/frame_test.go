package events

import "testing"

func TestSite(t *testing.T) {
	var (
		read    = Frame{Function: "read", Kind: RuntimeFrame}
		serve   = Frame{Function: "serve", Kind: RuntimeFrame}
		exec    = Frame{Function: "exec", Kind: LibraryFrame}
		query   = Frame{Function: "query", Kind: LibraryFrame}
		load    = Frame{Function: "load", Kind: AppFrame}
		handle  = Frame{Function: "handle", Kind: AppFrame}
		unknown = Frame{}
	)
	for name, c := range map[string]struct {
		stack         Stack
		creator, want Frame
	}{
		"the innermost app frame":           {Stack{read, exec, load, handle}, handle, load},
		"the app's go statement":            {Stack{read, exec}, load, load},
		"the innermost library frame":       {Stack{read, exec, query}, query, exec},
		"a library's go statement":          {Stack{read, serve}, query, query},
		"the outermost frame":               {Stack{read, serve}, read, serve},
		"the outermost, without a creator":  {Stack{read, serve}, unknown, serve},
		"any go statement, without a stack": {nil, serve, serve},
		"nothing":                           {nil, unknown, unknown},
	} {
		if got := c.stack.Site(c.creator); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAFrameNamesItsPackageAndNotItsVersion(t *testing.T) {
	for function, want := range map[string]string{
		"github.com/jackc/pgx/v5.(*Conn).Exec":    "pgx.(*Conn).Exec",
		"github.com/jackc/pgx/v5/pgconn.Connect":  "pgconn.Connect",
		"k8s.io/api/core/v1.Resource":             "core/v1.Resource",
		"gopkg.in/yaml.v3.Unmarshal":              "yaml.v3.Unmarshal",
		"gopkg.in/yaml%2ev3.Unmarshal":            "yaml.v3.Unmarshal",
		"example.com/vault.Open":                  "vault.Open",
		"org.postgresql.jdbc.PgStatement.execute": "org.postgresql.jdbc.PgStatement.execute",
	} {
		if got := (Frame{Function: function, File: "/src/a.go", Line: 7}).String(); got != want+" (a.go:7)" {
			t.Errorf("%s reads %q, want %q", function, got, want)
		}
	}
}
