package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
)

const (
	rcloneModule = "github.com/rclone/rclone@v1.73.0"
	// sharedFiles is how many files rclone serves to all clients.
	sharedFiles = 20
)

// startRclone starts a WebDAV server of one folder. Its cache of listings expires often, and is filled under a lock.
func (h *harness) startRclone(ctx context.Context, v variant) (*service, error) {
	executable, err := h.buildServer(ctx, "rclone", rcloneModule, v)
	if err != nil {
		return nil, err
	}
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp(h.dir, "files")
	if err != nil {
		return nil, err
	}
	content := make([]byte, 16e3)
	for i := range sharedFiles {
		if err := os.WriteFile(filepath.Join(folder, fmt.Sprint("shared", i)), content, 0o600); err != nil {
			return nil, err
		}
	}

	webdav := newClient()
	// Clients read the shared files, list the folder, and each write a file of their own.
	request := func(ctx context.Context, client int) (err error) {
		url := "http://" + address + "/"
		switch n := rand.IntN(100); {
		case n < 60:
			_, err = exchange(ctx, webdav, http.MethodGet, fmt.Sprint(url, "shared", rand.IntN(sharedFiles)), nil, nil)
		case n < 90:
			_, err = exchange(ctx, webdav, http.MethodPut, fmt.Sprint(url, "own", client), nil, content)
		default:
			_, err = exchange(ctx, webdav, "PROPFIND", url, http.Header{"Depth": {"1"}}, nil)
		}
		return err
	}
	s := &service{name: "rclone", executable: executable, request: request}
	return s, h.launch(ctx, s, address, "serve", "webdav", folder, "--addr", address, "--config", "",
		"--cache-dir", "cache", "--vfs-cache-mode", "full", "--dir-cache-time", "100ms")
}
