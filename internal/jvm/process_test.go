//go:build linux

package jvm

import "testing"

func TestMainIsNamedWithoutItsArguments(t *testing.T) {
	for _, c := range []struct {
		command string
		args    []string
		want    string
	}{
		{"com.example.Shop --password=secret", []string{"java", "com.example.Shop", "--password=secret"}, "com.example.Shop"},
		{"/srv/shop.jar other.jar", []string{"java", "-jar", "/srv/shop.jar", "other.jar"}, "shop.jar"},
		{"/srv/my shop.jar 80", []string{"java", "-jar", "/srv/my shop.jar", "80"}, "my shop.jar"},
		{"shop/com.example.Shop", []string{"java", "-m", "shop/com.example.Shop"}, "com.example.Shop"},
		{
			"jdk.compiler/com.sun.tools.javac.launcher.Main src/Shop.java 80",
			[]string{"java", "src/Shop.java", "80"}, "Shop.java",
		},
		{"", []string{"embedder"}, ""},
	} {
		if got := mainOf(c.command, c.args); got != c.want {
			t.Errorf("mainOf(%q) = %q, want %q", c.command, got, c.want)
		}
	}
}
