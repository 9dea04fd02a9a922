package testtarget

import (
	"archive/zip"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

// A JarPart is a tree of files, and the folder that they have in a jar.
type JarPart struct {
	Folder string
	Files  fs.FS
}

// Jar writes a jar with that name, and returns its path. Each line of the manifest is "KEY: VALUE".
// Nothing is compressed, as Spring Boot's launcher demands of the jars within a jar.
func Jar(t testing.TB, name string, manifest []string, parts ...JarPart) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), name))
	check(t, err)
	defer file.Close()

	jar := zip.NewWriter(file)
	add := func(name string, content []byte) error {
		w, err := jar.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
		if err != nil {
			return err
		}
		_, err = w.Write(content)
		return err
	}
	check(t, add("META-INF/MANIFEST.MF", []byte("Manifest-Version: 1.0\n"+strings.Join(manifest, "\n")+"\n")))
	for _, part := range parts {
		check(t, fs.WalkDir(part.Files, ".", func(name string, entry fs.DirEntry, err error) error {
			inJar := path.Join(part.Folder, name)
			if err != nil || inJar == "." || inJar == "META-INF/MANIFEST.MF" {
				return err
			}
			if entry.IsDir() {
				return add(inJar+"/", nil)
			}
			content, err := fs.ReadFile(part.Files, name)
			if err != nil {
				return err
			}
			return add(inJar, content)
		}))
	}
	check(t, jar.Close())
	return file.Name()
}
