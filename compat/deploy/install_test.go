package deploy

import (
	"debug/elf"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/testing/testcluster"
)

const (
	module = "github.com/synod/synod"
	// The tests tag a copy of the checkout with this.
	release = "v0.7.3-rc.1"
	archive = "synod-0.7.3-rc.1-linux-" + runtime.GOARCH
)

func TestInstall(t *testing.T) {
	t.Parallel()
	repository := taggedCopy(t)
	repository.run(t, "make", "dist", "TARGETS=linux/"+runtime.GOARCH)
	dist := shell{dir: filepath.Join(repository.dir, "dist")}
	if checked := dist.run(t, "sha256sum", "--check", "--strict", "SHA256SUMS"); strings.Count(checked, ": OK\n") != 2 {
		t.Errorf("want the checksums of an archive and a package, got:\n%s", checked)
	}
	t.Run("archive", func(t *testing.T) { installArchive(t, dist) })
	t.Run("deb", func(t *testing.T) { installDeb(t, dist) })
	t.Run("go install", func(t *testing.T) { goInstall(t, repository) })
	t.Run("bad requests", func(t *testing.T) {
		repository.refuses(t, `there is no target "plan9/386"`, "make", "dist", "TARGETS=plan9/386")
		repository.refuses(t, "of the form v1.2.3", "make", "dist", "TARGETS=linux/"+runtime.GOARCH, "VERSION=latest")
		dist.run(t, "sha256sum", "--check", "SHA256SUMS")
	})
	t.Run("past the tag", func(t *testing.T) { buildPastTheTag(t, repository, dist) })
	t.Run("as the Dockerfile does", func(t *testing.T) { buildAsTheDockerfileDoes(t, repository) })
}

// buildPastTheTag checks that a build of other code does not pass for the release.
func buildPastTheTag(t *testing.T, repository, dist shell) {
	commit(t, repository)
	write(t, repository.dir+"/uncommitted", "")
	repository.run(t, "make", "dist", "TARGETS=linux/"+runtime.GOARCH)
	want := release + "+1.g" + repository.run(t, "git", "rev-parse", "HEAD")[:12] + ".dirty"
	dir := t.TempDir()
	dist.run(t, "sh", "-c", `tar -xzf *.tar.gz --strip-components=1 -C "$0"`, dir) // which fails if the old one is left
	if got := decode[struct{ Version string }](t, run(t, dir+"/synod", "version", "--json")).Version; got != want {
		t.Errorf("the version is %q, want %q", got, want)
	}
}

func commit(t *testing.T, repository shell) {
	repository.run(t, "git", "add", ".")
	repository.run(t, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-q", "--allow-empty", "-m", "all")
}

// taggedCopy makes a git repository of the checkout's files as they are now.
func taggedCopy(t *testing.T) shell {
	copied := shell{dir: t.TempDir(), env: []string{"GIT_CONFIG_GLOBAL=/dev/null", "VERSION=", "MAKEFLAGS="}}
	tarball := filepath.Join(t.TempDir(), "source.tar")
	files := shell{dir: checkout}.run(t, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	shell{dir: checkout, input: files}.run(t, "tar", "-cf", tarball, "--ignore-failed-read", "--null", "--files-from=-")
	copied.run(t, "tar", "-xf", tarball)
	copied.run(t, "git", "init", "-q")
	commit(t, copied)
	copied.run(t, "git", "tag", release)
	return copied
}

// checkInstalled does what a new user does, far from any source.
func checkInstalled(t *testing.T, binary string) {
	t.Helper()
	want := "synod " + release + ", " + runtime.Version() + ", linux/" + runtime.GOARCH + "\n"
	if got := run(t, binary, "version"); got != want {
		t.Errorf("synod version printed %q, want %q", got, want)
	}
	port := freePorts(t, 6)
	dev := shell{dir: t.TempDir()}.start(t, "synod dev", binary, "dev", "--port", strconv.Itoa(port))
	dev.awaitLog(t, "Endpoints: ")
	clientOf(binary, "", testcluster.Loopback(port)).put(t, "greeting", "hello", dev)
	clientOf(binary, "", testcluster.Loopback(port+4)).finds(t, "greeting", "hello")
	must(t, dev.Terminate(bounded(t)))
}

func installArchive(t *testing.T, dist shell) {
	dir := t.TempDir()
	dist.run(t, "tar", "-xzf", archive+".tar.gz", "-C", dir)
	dir = filepath.Join(dir, archive)
	if read(t, dir, "LICENSE") != read(t, checkout, "LICENSE") {
		t.Error("the archive's licence is not the project's")
	}
	if read(t, dir, "bench/README.md") != read(t, checkout, "bench/README.md") {
		t.Error("the archive lacks the benchmark results that the manual links to")
	}
	if !strings.Contains(read(t, dir, "THIRD-PARTY-LICENSES"), "google.golang.org/grpc@") {
		t.Error("the archive lacks the licence of gRPC")
	}
	binary, err := elf.Open(filepath.Join(dir, "synod"))
	must(t, err)
	if slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary needs a dynamic linker")
	}
	must(t, binary.Close())
	checkInstalled(t, filepath.Join(dir, "synod"))
	checkNamedEtcd(t, filepath.Join(dir, "etcd"))
}

func checkNamedEtcd(t *testing.T, link string) {
	t.Helper()
	if got := run(t, link, "--version"); !strings.HasPrefix(got, "etcd Version: 3.") || !strings.Contains(got, "synod-v") {
		t.Errorf("%s --version printed %q", link, got)
	}
}

func goInstall(t *testing.T, repository shell) {
	// A module cache of its own keeps the made-up release out of the real one, which
	// stands in for the proxy. With -trimpath, what make dist compiled serves again.
	shell{dir: checkout}.run(t, "go", "mod", "download")
	downloads := strings.TrimSpace(run(t, "go", "env", "GOMODCACHE")) + "/cache/download"
	home := t.TempDir()
	shell{dir: home, env: []string{
		"GOBIN=" + home, "GOMODCACHE=" + home + "/modules", "GOFLAGS=-modcacherw -trimpath", "CGO_ENABLED=0",
		"GOPROXY=file://" + downloads, "GONOPROXY=" + module, "GOSUMDB=off",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + repository.dir + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}}.run(t, "go", "install", module+"/cmd/synod@latest")
	checkInstalled(t, filepath.Join(home, "synod"))
}

// installDeb has dpkg install, upgrade and purge the package in a scratch root,
// maintainer scripts and all.
func installDeb(t *testing.T, dist shell) {
	root := t.TempDir()
	write(t, root+"/var/lib/dpkg/status", "")
	dpkg := func(args ...string) string {
		return shell{env: []string{"PATH=" + os.Getenv("PATH") + ":/usr/sbin:/sbin"}}.run(t, append([]string{"dpkg",
			"--root=" + root, "--log=" + root + "/dpkg.log", "--force-script-chrootless", "--force-not-root", "--force-depends"}, args...)...)
	}
	debs, err := filepath.Glob(dist.dir + "/*.deb")
	must(t, err)
	dpkg("--install", debs[0])
	if status := dpkg("--status", "synod"); !strings.Contains(status, "\nVersion: 0.7.3~rc.1\n") {
		t.Errorf("dpkg knows the package as:\n%s", status)
	}
	if users := read(t, root, "etc/passwd"); !regexp.MustCompile(`(?m)^synod:x:[1-9]\d\d:.*nologin$`).MatchString(users) {
		t.Errorf("want a system user that cannot log in, got:\n%s", users)
	}
	checkInstalled(t, root+"/usr/bin/synod")
	checkNamedEtcd(t, root+"/usr/lib/synod/bin/etcd")
	if files := dpkg("--listfiles", "synod"); strings.Contains(files, "/usr/bin/etcd") {
		t.Errorf("the package would clash with Debian's etcd-server:\n%s", files)
	}
	checkUnit(t, root)

	// The configuration is edited only to move it into the root and to free ports.
	conffile, port := root+"/etc/synod/synod.yaml", freePorts(t, 2)
	edited := strings.NewReplacer("/var/lib/", root+"/var/lib/",
		"127.0.0.1:2379", testcluster.Loopback(port), "127.0.0.1:2380", testcluster.Loopback(port+1)).Replace(read(t, conffile))
	write(t, conffile, edited)
	c := clientOf(synod.Binary, "", testcluster.Loopback(port))
	service := startService(t, root)
	c.put(t, "kept", "yes", service)
	must(t, service.Terminate(bounded(t)))
	if info, err := os.Stat(root + "/var/lib/synod"); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the data directory is %v, %v; want it private", info, err)
	}

	dpkg("--install", debs[0])
	dpkg("--remove", "synod")
	if read(t, conffile) != edited {
		t.Error("an upgrade or the removal changed the configuration")
	}
	dpkg("--purge", "synod")
	for _, path := range []string{conffile, root + "/usr/bin/synod"} {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s outlived the purge: %v", path, err)
		}
	}
	dpkg("--install", debs[0])
	write(t, conffile, edited)
	startService(t, root)
	c.finds(t, "kept", "yes")
}

const unitPath = "/usr/lib/systemd/system/synod.service"

func checkUnit(t *testing.T, root string) {
	// systemd has no targets in the root to check the unit against, so the unit comes out.
	unit := write(t, filepath.Join(t.TempDir(), "synod.service"), strings.ReplaceAll(read(t, root, unitPath), "=/usr/bin/", "="+root+"/usr/bin/"))
	// It reports an unknown setting on standard error, and may still exit 0.
	if complaints := run(t, "sh", "-c", `systemd-analyze verify --man=no "$0" 2>&1`, unit); complaints != "" {
		t.Errorf("systemd-analyze verify says:\n%s", complaints)
	}
	// The scale of exposure ends at 100, and a unit with no hardening has 96.
	run(t, "systemd-analyze", "security", "--offline=true", "--threshold=20", unit)
}

// startService runs the unit's command, and waits for the word that systemd waits for.
func startService(t *testing.T, root string) *daemon {
	t.Helper()
	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{}) // Linux picks an abstract name
	must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	command := regexp.MustCompile(`(?m)^ExecStart=(.*)$`).FindStringSubmatch(read(t, root, unitPath))[1]
	argv := strings.Fields(command)
	for i, word := range argv {
		if filepath.IsAbs(word) {
			argv[i] = root + word
		}
	}
	service := shell{dir: root, env: []string{"NOTIFY_SOCKET=" + socket.LocalAddr().String()}}.start(t, "the service", argv...)
	eventually(t, func() error {
		message := make([]byte, 4096)
		must(t, socket.SetReadDeadline(time.Now().Add(time.Second)))
		n, err := socket.Read(message)
		if !slices.Contains(strings.Split(string(message[:max(n, 0)]), "\n"), "READY=1") {
			return errors.Join(errors.New("the service has not said READY=1"), err)
		}
		return nil
	}, service)
	return service
}
