package conventions

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// hidesAStatement reports whether the header of an if or a switch does more than set what is then tested.
func hidesAStatement(init ast.Stmt, tested []ast.Expr) bool {
	if init == nil {
		return false
	}
	assignment, ok := init.(*ast.AssignStmt)
	if !ok || (assignment.Tok != token.DEFINE && assignment.Tok != token.ASSIGN) {
		return true
	}
	mentioned := map[string]bool{}
	for _, expr := range tested {
		for node := range ast.Preorder(expr) {
			if name, ok := node.(*ast.Ident); ok {
				mentioned[name.Name] = true
			}
		}
	}
	isTested := false
	for _, target := range assignment.Lhs {
		name, ok := target.(*ast.Ident)
		// One call may give a value and an error, but two values are two statements.
		if !ok || (!mentioned[name.Name] && len(assignment.Rhs) > 1) {
			return true
		}
		isTested = isTested || mentioned[name.Name]
	}
	return !isTested
}

func hidingHeaders(file *ast.File) (found []token.Pos) {
	for node := range ast.Preorder(file) {
		switch s := node.(type) {
		case *ast.IfStmt:
			if hidesAStatement(s.Init, []ast.Expr{s.Cond}) {
				found = append(found, s.Pos())
			}
		case *ast.SwitchStmt:
			var tested []ast.Expr
			if s.Tag != nil {
				tested = append(tested, s.Tag)
			}
			for _, clause := range s.Body.List {
				tested = append(tested, clause.(*ast.CaseClause).List...)
			}
			if hidesAStatement(s.Init, tested) {
				found = append(found, s.Pos())
			}
		}
	}
	return found
}

func TestWhatCountsAsHidingAStatement(t *testing.T) {
	for header, want := range map[string]bool{
		"if err := f(); err != nil":     false,
		"if v, ok := m[k]; ok":          false,
		"switch n := f(); n":            false,
		"if f(); done":                  true,
		"if n++; n > 1":                 true,
		"if n += 2; n > 1":              true,
		"if a.b = f(); a.b != nil":      true,
		"if start := now(); done":       true,
		"if a, b := f(), g(); a != nil": true,
		"switch stop();":                true,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p; func _() { "+header+" {} }", 0)
		if err != nil {
			t.Fatal(err)
		}
		if got := len(hidingHeaders(file)) > 0; got != want {
			t.Errorf("%s: got %v, want %v", header, got, want)
		}
	}
}

func TestNoHeaderHidesAStatement(t *testing.T) {
	files := token.NewFileSet()
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil || ast.IsGenerated(file) {
			return err
		}
		for _, pos := range hidingHeaders(file) {
			t.Errorf("%s: move the statement out of the header", files.Position(pos))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
