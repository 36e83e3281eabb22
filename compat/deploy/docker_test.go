package deploy

import (
	"maps"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// instruction returns the arguments of the Dockerfile's last instruction of a kind.
func instruction(t *testing.T, kind string) string {
	t.Helper()
	joined := strings.ReplaceAll(read(t, checkout, "deploy/Dockerfile"), "\\\n", "")
	found := regexp.MustCompile(`(?m)^`+kind+` (.*)$`).FindAllStringSubmatch(joined, -1)
	if found == nil {
		t.Fatalf("the Dockerfile has no %s", kind)
	}
	return found[len(found)-1][1]
}

// buildAsTheDockerfileDoes runs the build step, with source in place of /src.
func buildAsTheDockerfileDoes(t *testing.T, source shell) {
	source.run(t, "rm", "-r", "-f", ".git", "dist") // as Dockerfile.dockerignore has it
	source.env = []string{"TARGETARCH=" + runtime.GOARCH, instruction(t, "ARG")}
	source.run(t, "sh", "-c", instruction(t, "RUN"))
	for _, copied := range regexp.MustCompile(` /src/(\S+)`).FindAllStringSubmatch(read(t, source.dir, "deploy/Dockerfile"), -1) {
		source.run(t, "ls", copied[1])
	}
	if version := run(t, source.dir+"/out/synod", "version"); !strings.HasPrefix(version, "synod v0.0.0+unknown, ") {
		t.Errorf("a build that was told no version says %q", version)
	}
	image := t.TempDir()
	source.run(t, "install", "-D", "out/synod", image+"/usr/bin/synod")
	source.run(t, "mkdir", image+"/usr/local")
	source.run(t, "cp", "-a", "out/links", image+"/usr/local/bin")
	checkNamedEtcd(t, image+"/usr/local/bin/etcd")
}

func TestDockerfilesCommandStartsAMember(t *testing.T) {
	t.Parallel()
	c := container{newSite(t, "alone"), "alone", map[string]string{instruction(t, "VOLUME"): t.TempDir()}}
	command := instruction(t, "CMD")
	if strings.Count(command, "://") != strings.Count(command, "://127.0.0.1:") {
		t.Errorf("%s listens beyond loopback without TLS", command)
	}
	member := c.start(t, decode[[]string](t, command))
	clientOf(synod.Binary, "", c.endpoint()).put(t, "greeting", "hello", member)
}

type composeService struct {
	Command     []string
	Healthcheck struct{ Test []string }
	Volumes     []struct{ Source, Target string }
	Ports       []struct {
		HostIP string `json:"host_ip"`
	}
}

func TestComposeFileStartsACluster(t *testing.T) {
	t.Parallel()
	// The command only reads the file, and needs no Docker engine.
	config := run(t, "docker-compose", "--file", checkout+"/deploy/compose.yaml", "config", "--format", "json")
	services := decode[struct{ Services map[string]composeService }](t, config).Services
	names := slices.Sorted(maps.Keys(services))
	site, volumes := newSite(t, names...), t.TempDir()
	containerOf := func(name string) container {
		c := container{site, name, map[string]string{}}
		for _, v := range services[name].Volumes {
			c.mounts[v.Target] = volumes + "/" + v.Source
		}
		return c
	}

	// They run at every "docker compose up", in the order of their names.
	isJob := func(name string) bool { return services[name].Command[0] == "certs" }
	for _, name := range slices.Repeat(names, 2) {
		if isJob(name) {
			job := containerOf(name)
			job.host = "certs" // so that 127.0.0.1 stands for one address in all of them
			run(t, append([]string{synod.Binary}, job.translate(t, services[name].Command)...)...)
		}
	}
	var containers []container
	var members []*daemon
	for _, name := range slices.DeleteFunc(slices.Clone(names), isJob) {
		c := containerOf(name)
		c.holdsOnlyItsKey(t, volumes+"/certs/"+name+".key")
		containers, members = append(containers, c), append(members, c.start(t, services[name].Command))
		for _, port := range services[name].Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s publishes a port on %q", name, port.HostIP)
			}
		}
	}
	checkCluster(t, volumes+"/certs", containers, members)

	check := services[containers[0].host].Healthcheck.Test
	if entrypoint := decode[[]string](t, instruction(t, "ENTRYPOINT")); !slices.Equal(check[:2], []string{"CMD", entrypoint[0]}) {
		t.Fatalf("the image cannot run the health check %q", check)
	}
	argv := append([]string{synod.Binary}, containers[0].translate(t, check[2:])...)
	eventually(t, func() error {
		_, err := shell{}.try(t, argv...)
		return err
	}, members...)
	members[0].Kill()
	shell{}.refuses(t, "exit status 1", argv...)
}
