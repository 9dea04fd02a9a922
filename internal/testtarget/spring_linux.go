package testtarget

import (
	"archive/zip"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

const shopClass = "com.example.shop.Shop"

// springJars returns the folder in VTDIAG_SPRING_JARS, which has the libraries
// that testdata/spring/pom.xml lists. It skips the test if there is none.
func springJars(t testing.TB) string {
	t.Helper()
	dir := os.Getenv("VTDIAG_SPRING_JARS")
	if dir == "" {
		Skip(t, "VTDIAG_SPRING_JARS names no folder with Spring Boot's jars")
	}
	return dir
}

func (j JDK) shopClasses(t testing.TB) string {
	t.Helper()
	return j.compile(t, []string{"spring/*.java", "java/Truth.java"}, "-proc:none", "-cp", springJars(t)+"/*")
}

// StartShop runs the Spring Boot service of testdata/spring from a class path.
// Its step writes the files for [ReadJavaThreads] in dir.
func (j JDK) StartShop(t testing.TB, options []string, dir string) *Process {
	t.Helper()
	launch := []string{"-cp", j.shopClasses(t) + ":" + springJars(t) + "/*", shopClass, dir}
	return startJVM(t, slices.Concat([]string{j.Tool("java"), openContainers}, options, launch))
}

// StartShopJar is like [JDK.StartShop], but packs the service as shop.jar, with Spring Boot's launcher.
func (j JDK) StartShopJar(t testing.TB, options []string, dir string) *Process {
	t.Helper()
	loaders, err := filepath.Glob(springJars(t) + "/spring-boot-loader-*.jar")
	if err != nil || len(loaders) != 1 {
		t.Fatalf("Spring Boot's loader is %q: %v", loaders, err)
	}
	loader, err := zip.OpenReader(loaders[0])
	check(t, err)
	defer loader.Close()

	jar := Jar(t, "shop.jar",
		[]string{"Main-Class: org.springframework.boot.loader.launch.JarLauncher", "Start-Class: " + shopClass},
		JarPart{"", loader},
		JarPart{"BOOT-INF/classes", os.DirFS(j.shopClasses(t))},
		JarPart{"BOOT-INF/lib", os.DirFS(springJars(t))})
	return startJVM(t, slices.Concat([]string{j.Tool("java"), openContainers}, options, []string{"-jar", jar, dir}))
}
