//go:build ignore

// This program makes concurrency.pb.go. It needs protoc, and gives it etcd's
// messages as they are compiled into etcd's Go packages.
package main

import (
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

func main() {
	dir, err := os.MkdirTemp("", "concurrencypb")
	if err == nil {
		err = errors.Join(generate(dir), os.RemoveAll(dir))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func generate(dir string) error {
	imports, plugin := filepath.Join(dir, "imports"), filepath.Join(dir, "protoc-gen-go")
	set, err := proto.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{
		only(mvccpb.File_kv_proto, "KeyValue"), only(pb.File_rpc_proto, "ResponseHeader"),
	}})
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(imports, set, 0o600),
		run("go", "build", "-o", plugin, "google.golang.org/protobuf/cmd/protoc-gen-go"),
		run("protoc", "--plugin="+plugin, "--descriptor_set_in="+imports, "--proto_path=.", "--go_out=paths=source_relative:.", "concurrency.proto"),
	)
}

// only cuts a file down to one message, which spares protoc the file's own imports.
func only(file protoreflect.FileDescriptor, message protoreflect.Name) *descriptorpb.FileDescriptorProto {
	whole := protodesc.ToFileDescriptorProto(file)
	return &descriptorpb.FileDescriptorProto{
		Name: whole.Name, Package: whole.Package, Syntax: whole.Syntax,
		Options:     &descriptorpb.FileOptions{GoPackage: whole.Options.GoPackage},
		MessageType: []*descriptorpb.DescriptorProto{protodesc.ToDescriptorProto(file.Messages().ByName(message))},
	}
}

func run(name string, args ...string) error {
	cmd := exec.Command(name, args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}
