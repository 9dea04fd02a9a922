package library

// gRPC's client. A call waits for the headers of its answer, while a goroutine of the transport reads.
// A stream's wait for its next message is left alone, since many streams are idle by design.

const grpcTransport = "google.golang.org/grpc/internal/transport."

var grpcRules = []*Rule{
	answerRule(grpcTransport+"(*ClientStream).waitOnHeader", "a gRPC response", grpcTransport+"ClientStream", "ct.conn"),
	// This is the name before gRPC 1.69.
	answerRule(grpcTransport+"(*Stream).waitOnHeader", "a gRPC response", grpcTransport+"Stream", "ct.conn"),
	idleRule(grpcTransport + "(*http2Client).reader"),
}
