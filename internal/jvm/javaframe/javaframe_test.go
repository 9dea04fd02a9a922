package javaframe

import (
	"testing"

	"github.com/vtdiag/vtdiag/events"
)

func TestKindsGoByTheMainClassIfThereIsOne(t *testing.T) {
	const app, library, jdk = events.AppFrame, events.LibraryFrame, events.RuntimeFrame
	var without, with Classifier
	without.Learn("org.springframework.boot.loader.launch.JarLauncher.main")
	with.Learn("com.example.shop.web.Main.main")
	for function, want := range map[string][2]events.FrameKind{
		"com.example.shop.store.Orders.load":                      {app, app},
		"Script.run":                                              {app, app},
		"com.example.shopping.Cart.add":                           {app, library},
		"org.postgresql.core.VisibleBufferedInputStream.readMore": {library, library},
		"java.net.Socket.read":                                    {jdk, jdk},
	} {
		if got := [2]events.FrameKind{without.Kind(function), with.Kind(function)}; got != want {
			t.Errorf("%s is %v without and with a main class, want %v", function, got, want)
		}
	}
}
