package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A shop is the Spring Boot service of internal/testtarget: virtual threads, and a pool of two connections.
type shop struct {
	service
	http *http.Client
}

// lockedItem is the one whose row the shop has locked for good. Eight more follow it.
const lockedItem = 1

// startShop starts a shop on the newest JDK.
func (h *harness) startShop(ctx context.Context) (*shop, error) {
	jdks, err := listJDKs()
	if err != nil {
		return nil, err
	}
	jars := os.Getenv("VTDIAG_SPRING_JARS")
	if jars == "" {
		return nil, errors.New(`VTDIAG_SPRING_JARS names no folder; eval "$(.ci/install)" sets it`)
	}
	const sources = "../internal/testtarget/testdata/"
	j, classes, libraries := jdks[0], filepath.Join(h.dir, "shop"), filepath.Join(jars, "*")
	javac := exec.CommandContext(ctx, j.tool("javac"), "-proc:none", "-cp", libraries, "-d", classes,
		sources+"spring/Shop.java", sources+"java/Truth.java")
	if output, err := javac.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", javac, err, output)
	}
	t, err := startCommand(command(ctx, j.tool("java"), "-cp", classes+":"+libraries, "com.example.shop.Shop", classes))
	if err != nil {
		return nil, err
	}
	t.address = "127.0.0.1:" + strings.TrimPrefix(t.address, "port=")

	s := &shop{http: newClient()}
	s.service = service{target: t, name: "Spring Boot", request: func(ctx context.Context, _ int) error {
		return s.order(ctx, lockedItem+1+rand.IntN(8))
	}}
	return s, nil
}

// order updates an item's row, and then sleeps for up to 10 ms.
func (s *shop) order(ctx context.Context, item int) error {
	url := fmt.Sprintf("http://%s/order?item=%d&delay=%d", s.address, item, rand.IntN(10))
	_, err := exchange(ctx, s.http, http.MethodGet, url, nil, nil)
	return err
}
