package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

const etcdModule = "go.etcd.io/etcd/server/v3@v3.7.4"

// startEtcd starts a cluster of one member.
func (h *harness) startEtcd(ctx context.Context, v variant) (*service, error) {
	executable, err := h.buildServer(ctx, "etcd", etcdModule, v)
	if err != nil {
		return nil, err
	}
	address, errAddress := freeAddress()
	peerAddress, errPeer := freeAddress()
	if err := errors.Join(errAddress, errPeer); err != nil {
		return nil, err
	}
	url, peerURL := "http://"+address, "http://"+peerAddress

	protocols := new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	etcd := etcdClient{url, &http.Client{Transport: &http.Transport{Protocols: protocols}}}
	s := &service{name: "etcd", executable: executable, request: etcd.request}
	return s, h.launch(ctx, s, address,
		"--listen-client-urls", url, "--advertise-client-urls", url,
		"--listen-peer-urls", peerURL, "--initial-advertise-peer-urls", peerURL, "--initial-cluster", "default="+peerURL,
		"--auto-compaction-retention", "10s", "--log-level", "error")
}

// An etcdClient speaks just enough gRPC for a load. The numbers of fields are those of etcd's rpc.proto.
type etcdClient struct {
	url  string
	http *http.Client
}

// request writes, reads or deletes some of a thousand keys, or takes a lease. Two clients only watch the keys.
func (c etcdClient) request(ctx context.Context, client int) error {
	key := bytesField(1, fmt.Appendf(nil, "key/%03d", rand.IntN(1000)))
	toLastKey := bytesField(2, []byte("key0"))
	if client >= clients-2 {
		return c.call(ctx, "Watch/Watch", bytesField(1, slices.Concat(bytesField(1, []byte("key/")), toLastKey)))
	}
	switch n := rand.IntN(100); {
	case n < 50:
		return c.call(ctx, "KV/Put", key, bytesField(2, make([]byte, 256)))
	case n < 70:
		return c.call(ctx, "KV/Range", key)
	case n < 90:
		const limit, serializable = 3, 7
		return c.call(ctx, "KV/Range", key, toLastKey, numberField(limit, 100), numberField(serializable, 1))
	case n < 98:
		return c.call(ctx, "KV/DeleteRange", key)
	default:
		const seconds = 1
		return c.call(ctx, "Lease/LeaseGrant", numberField(seconds, 5))
	}
}

func (c etcdClient) call(ctx context.Context, method string, fields ...[]byte) error {
	message := slices.Concat(fields...)
	const uncompressed = 0
	body := append(binary.BigEndian.AppendUint32([]byte{uncompressed}, uint32(len(message))), message...)
	header := http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}}
	trailer, err := exchange(ctx, c.http, http.MethodPost, c.url+"/etcdserverpb."+method, header, body)
	if err != nil {
		return err
	}
	// A watch never ends, so it has no status.
	if method != "Watch/Watch" && trailer.Get("Grpc-Status") != "0" {
		return fmt.Errorf("%s failed, with the trailer %v", method, trailer)
	}
	return nil
}

func bytesField(number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), value)
}

func numberField(number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), value)
}
