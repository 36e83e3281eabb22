# From the root of the repository:
#   docker build -f deploy/Dockerfile --build-arg VERSION=v1.2.3 -t synod .
# Add --target etcd for an image that takes the place of etcd's.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=v0.0.0+unknown
# A new volume takes its owner and mode from the directory that it covers.
RUN deploy/dist.sh linux/$TARGETARCH \
    && mkdir -p out/owned && mkdir -m 700 out/owned/data out/owned/certs \
    && tar -xzf dist/*.tar.gz --strip-components=1 -C out \
    && mkdir out/links && ln -s ../../bin/synod out/links/etcd

FROM scratch AS program
COPY --from=build /src/out/synod /usr/bin/synod
# A link stays one only if its whole directory is copied.
COPY --from=build /src/out/links /usr/local/bin
COPY --from=build /src/out/LICENSE /src/out/THIRD-PARTY-LICENSES /usr/share/doc/synod/
ENV PATH=/usr/local/bin:/usr/bin
EXPOSE 2379 2380

# Like etcd's image it has no entry point, and runs as root, who alone can read kubeadm's keys.
FROM program AS etcd
WORKDIR /var/lib/etcd
CMD ["/usr/local/bin/etcd"]

FROM program
COPY --from=build --chown=65532:65532 /src/out/owned /var/lib/synod
USER 65532:65532
WORKDIR /var/lib/synod
VOLUME /var/lib/synod/data
ENTRYPOINT ["/usr/bin/synod"]
# A cluster of one, on the container's own loopback: nothing outside can reach it.
CMD ["serve", "--data-dir=/var/lib/synod/data", "--listen-client-urls=http://127.0.0.1:2379", "--listen-peer-urls=http://127.0.0.1:2380"]
