#!/usr/bin/env bash
# Builds release files into dist/, in place of any that are there:
#   [VERSION=v1.2.3] deploy/dist.sh OS/ARCH...
# Each target gets an archive, and each Linux one a .deb. The same commit and Go
# release give the same bytes. It needs Go, GNU tar and coreutils, and dpkg-deb.
set -euo pipefail
shopt -s inherit_errexit nullglob
cd "$(dirname "$0")/.."
umask 022

readonly module=github.com/synod/synod
declare -rA debian_architectures=([amd64]=amd64 [arm64]=arm64 [arm]=armhf)

# GOARM=6 runs on every Raspberry Pi.
export CGO_ENABLED=0 GOARM=6 LC_ALL=C

fail() {
	echo "dist: $*" >&2
	exit 2
}

# describe prints the commit's tag, or else the last tag and the way from there,
# as in v1.2.3+4.gabcdef123456.dirty.
describe() {
	local tag commits beyond=
	tag=$(git describe --tags --abbrev=0 --match 'v[0-9]*' 2>/dev/null) || tag=
	commits=$(git rev-list --count "${tag:+$tag..}HEAD")
	((commits == 0)) || beyond=.$commits.g$(git rev-parse --short=12 HEAD)
	[[ -z $(git status --porcelain) ]] || beyond+=.dirty
	echo "${tag:-v0.0.0}${beyond/./+}"
}

# notices prints the licences of Go and of each module that is linked in.
notices() {
	local modules name dir files
	modules=$(go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}' ./cmd/synod | sort -u)
	# The licence of golang.org/x/sys is Go's own, which some systems move out of GOROOT.
	modules+=$'\n'"$(go env GOVERSION | cut -d' ' -f1) $(go list -m -f '{{.Dir}}' golang.org/x/sys)"
	while read -r name dir; do
		files=("$dir"/{LICEN[CS]E,[Ll]icen[cs]e,COPYING}*)
		((${#files[@]})) || fail "$name has no licence file"
		printf '======== %s\n\n' "$name"
		find "${files[@]}" "$dir"/NOTICE* -maxdepth 0 -type f -exec cat {} +
		echo
	done <<<"$modules"
}

# gather DIR builds the binary and puts the files of an archive around it.
gather() {
	mkdir "$1"
	go build -trimpath -buildvcs=false -ldflags "-s -w -X $module/internal/base/build.release=$VERSION" -o "$1/synod" ./cmd/synod
	ln -s synod "$1/etcd"
	notices >"$1/THIRD-PARTY-LICENSES"
	install -m 644 -t "$1" LICENSE README.md CHANGELOG.md
	install -m 644 -D -t "$1/docs" docs/*.md docs/*.png
	install -m 644 -D -t "$1/docs/charts" docs/charts/*.svg
	install -m 644 -D -t "$1/bench" bench/README.md
	[[ $GOOS != linux ]] || install -m 644 -D -t "$1/systemd" deploy/systemd/*
}

archive() {
	tar -C "${1%/*}" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" -cf - "${1##*/}" |
		gzip -n >"$work/dist/${1##*/}.tar.gz"
}

package() {
	local root=$1.deb architecture=${debian_architectures[$GOARCH]}
	install -D -t "$root/usr/bin" "$1/synod"
	# /usr/bin/etcd belongs to Debian's etcd-server, which stays installed as the way back.
	install -d "$root/usr/lib/synod/bin"
	ln -s ../../../bin/synod "$root/usr/lib/synod/bin/etcd"
	install -m 644 -D -t "$root/usr/share/doc/synod" "$1"/{README.md,CHANGELOG.md,THIRD-PARTY-LICENSES}
	install -m 644 -D -t "$root/usr/share/doc/synod/docs" "$1"/docs/*.*
	install -m 644 -D -t "$root/usr/share/doc/synod/docs/charts" "$1"/docs/charts/*
	install -m 644 -D -t "$root/usr/share/doc/synod/bench" "$1/bench/README.md"
	install -m 644 LICENSE "$root/usr/share/doc/synod/copyright"
	install -m 644 -D -t "$root/usr/lib/systemd/system" deploy/systemd/synod.service
	install -m 644 -D deploy/systemd/synod.sysusers "$root/usr/lib/sysusers.d/synod.conf"
	install -m 644 -D -t "$root/etc/synod" deploy/systemd/synod.yaml
	install -D -t "$root/DEBIAN" deploy/debian/{postinst,prerm,postrm}
	echo /etc/synod/synod.yaml >"$root/DEBIAN/conffiles"
	(cd "$root" && find usr -type f | sort | xargs md5sum >DEBIAN/md5sums)
	# To dpkg it is ~, not -, that puts a prerelease before its release.
	sed -e "s/@VERSION@/$(tr - '~' <<<"$number")/" -e "s/@ARCHITECTURE@/$architecture/" \
		-e "s/@SIZE@/$(($(find "$root/usr" -type f -exec cat {} + | wc -c) / 1024))/" deploy/debian/control >"$root/DEBIAN/control"
	find "$root" -exec touch -h -d "@$SOURCE_DATE_EPOCH" {} +
	dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$work/dist/synod_${number}_$architecture.deb" >/dev/null
}

(($#)) || fail "name a target, such as linux/amd64"
for target; do
	[[ $target =~ ^(linux/(amd64|arm64|arm)|darwin/(amd64|arm64))$ ]] ||
		fail "there is no target \"$target\"; choose from linux/amd64, linux/arm64, linux/arm, darwin/amd64 and darwin/arm64"
	[[ $target != linux/* ]] || command -v dpkg-deb >/dev/null || fail "a Linux target needs dpkg-deb, from the package dpkg"
done
if [[ -e .git ]]; then
	VERSION=${VERSION:-$(describe)}
	SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
fi
[[ ${VERSION:-} =~ ^v[0-9]+\.[0-9]+\.[0-9]+([-+][0-9A-Za-z.+-]+)?$ ]] ||
	fail "the version is \"${VERSION:-}\"; set VERSION to one of the form v1.2.3"
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(date +%s)}
readonly number=${VERSION#v}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/dist"
for target; do
	echo "Building $VERSION for $target" >&2
	export GOOS=${target%/*} GOARCH=${target#*/}
	gathered=$work/synod-$number-$GOOS-$GOARCH
	gather "$gathered"
	archive "$gathered"
	[[ $GOOS != linux ]] || package "$gathered"
done
(cd "$work/dist" && sha256sum synod* >SHA256SUMS)
mkdir -p dist
rm -f dist/synod-*.tar.gz dist/synod_*.deb
mv "$work"/dist/* dist
ls -1 dist/*
