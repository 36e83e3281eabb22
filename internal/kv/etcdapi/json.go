package etcdapi

import (
	"encoding/json"
	"net/http"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

var etcdJSON = jsonDialect{&runtime.JSONPb{
	MarshalOptions:   protojson.MarshalOptions{UseProtoNames: true},
	UnmarshalOptions: protojson.UnmarshalOptions{DiscardUnknown: true},
}}

// A jsonDialect words the gateway's replies as etcd's clients read them. Errors
// have the fields of etcd 3.5 as well as those of later releases, as clients of
// both kinds are in use.
type jsonDialect struct{ *runtime.JSONPb }

type callFailure struct {
	Error   string `json:"error"`
	Code    int32  `json:"code"`
	Message string `json:"message"`
}

type streamFailure struct {
	Code       int32  `json:"code"`
	Message    string `json:"message"`
	GRPCCode   int32  `json:"grpc_code"`
	HTTPCode   int    `json:"http_code"`
	HTTPStatus string `json:"http_status"`
}

// Marshal is given a message for a unary call, and a map for each item of a stream.
func (d jsonDialect) Marshal(v any) ([]byte, error) {
	switch v := v.(type) {
	case *statuspb.Status:
		return json.Marshal(callFailure{Error: v.Message, Code: v.Code, Message: v.Message})
	case proto.Message:
		encoded, err := d.JSONPb.Marshal(v)
		if err != nil {
			return nil, err
		}
		return json.Marshal(json.RawMessage(encoded)) // drops the spaces that vary from build to build
	case map[string]proto.Message:
		if failure, ok := v["error"].(*statuspb.Status); ok {
			code := runtime.HTTPStatusFromCode(codes.Code(failure.Code))
			return line(json.Marshal(map[string]streamFailure{"error": {failure.Code, failure.Message, failure.Code, code, http.StatusText(code)}}))
		}
	}
	return line(d.JSONPb.Marshal(v))
}

// Delimiter is empty because Marshal adds the newline. Written apart, it would get
// an HTTP chunk of its own after a long item, and some clients parse each chunk.
func (jsonDialect) Delimiter() []byte { return nil }

func line(text []byte, err error) ([]byte, error) { return append(text, '\n'), err }
