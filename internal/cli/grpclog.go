package cli

import (
	"io"
	"os"

	"google.golang.org/grpc/grpclog"
)

// quietGateway drops what grpc-gateway logs, which is that some client has left or has sent
// a bad header. The logger is the whole process's, so only the program may replace it, and
// it does not if the user has asked for gRPC's log.
func quietGateway() {
	if os.Getenv("GRPC_GO_LOG_SEVERITY_LEVEL")+os.Getenv("ETCD_CLIENT_DEBUG") == "" {
		grpclog.SetLoggerV2(withoutGateway{grpclog.NewLoggerV2(io.Discard, io.Discard, os.Stderr)})
	}
}

// withoutGateway keeps gRPC's own errors, which come by Errorln.
type withoutGateway struct{ grpclog.LoggerV2 }

func (withoutGateway) Error(...any)          {}
func (withoutGateway) Errorf(string, ...any) {}
