package deploy

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/synod/synod/internal/testing/testcluster"
)

type statefulSet struct {
	Metadata struct{ Name, Namespace string }
	Spec     struct {
		Replicas    int
		ServiceName string
		Template    struct{ Spec json.RawMessage }
	}
}

type podSpec struct {
	Containers []podContainer
	Volumes    []struct {
		Name   string
		Secret struct {
			SecretName  string
			DefaultMode os.FileMode
			Items       []struct{ Key, Path string }
		}
	}
}

type podContainer struct {
	Args         []string
	VolumeMounts []struct{ Name, MountPath, SubPathExpr string }
	Ports        []namedPort

	StartupProbe, LivenessProbe, ReadinessProbe probe
}

type namedPort struct {
	Name          string
	ContainerPort int
}

type probe struct{ HTTPGet struct{ Path, Port string } }

// The test stands in for the kubelet: it takes the StatefulSet and the secret back
// from kube-apiserver, and runs what they say.
func TestStatefulSet(t *testing.T) {
	t.Parallel()
	api := newAPIServer(t)
	api.start(t, testcluster.Run(t, testcluster.Config{System: synod, Size: 1}).Endpoints(), "")
	manifest := read(t, checkout, "deploy/kubernetes.yaml")
	// The namespace's labels make the server warn of a pod that is not "restricted".
	apply := api.argv("apply", "--server-side", "--validate=strict", "--warnings-as-errors", "--filename=-")
	api.given(manifest).run(t, apply...)
	for _, slip := range []struct{ right, wrong, complaint string }{
		{"readinessProbe:", "readynessProbe:", "field not declared in schema"},
		{"runAsNonRoot: true", "runAsNonRoot: false", "would violate PodSecurity"},
	} {
		api.given(strings.Replace(manifest, slip.right, slip.wrong, 1)).refuses(t, slip.complaint, append(apply, "--dry-run=server")...)
	}

	set := decode[statefulSet](t, api.kubectl(t, "get", "statefulset", "synod", "--namespace=synod", "--output=json"))
	if ip := api.kubectl(t, "get", "service", set.Spec.ServiceName, "--namespace=synod", "--output=jsonpath={.spec.clusterIP}"); ip != "None" {
		t.Errorf("the service %s has the address %q, and so gives its pods no names", set.Spec.ServiceName, ip)
	}
	runPods(t, api, set)
}

func runPods(t *testing.T, api *apiServer, set statefulSet) {
	var hosts []string
	for i := range set.Spec.Replicas {
		hosts = append(hosts, fmt.Sprintf("%s-%d.%s.%s.svc", set.Metadata.Name, i, set.Spec.ServiceName, set.Metadata.Namespace))
	}
	site, pod := newSite(t, hosts...), decode[podSpec](t, string(set.Spec.Template.Spec))
	makeSecretAsTheManualSays(t, api, site)
	spec := pod.Containers[0]

	var containers []container
	var members []*daemon
	for i, host := range hosts {
		name, _, _ := strings.Cut(host, ".")
		c := container{site, host, mountVolumes(t, api, pod, name)}
		c.holdsOnlyItsKey(t, filepath.Join(api.shell.dir, "certs", name+".key"))
		args := strings.Split(strings.ReplaceAll(strings.Join(spec.Args, "\n"), "$(POD)", name), "\n")
		containers, members = append(containers, c), append(members, c.start(t, args))
		if i == 0 {
			// A member that waits for the others must get no traffic, and no restart.
			spec.await(t, c, spec.StartupProbe, "200", members...)
			spec.await(t, c, spec.LivenessProbe, "200", members...)
			spec.await(t, c, spec.ReadinessProbe, "503", members...)
		}
	}
	for _, c := range containers {
		spec.await(t, c, spec.ReadinessProbe, "200", members...)
	}
	checkCluster(t, filepath.Join(api.shell.dir, "certs"), containers, members)
}

func makeSecretAsTheManualSays(t *testing.T, api *apiServer, site site) {
	manual := strings.ReplaceAll(read(t, checkout, "docs/deploy.md"), "\\\n", "")
	example := func(pattern string) []string {
		words := strings.Fields(regexp.MustCompile(`(?m)^` + pattern + `$`).FindString(manual))
		if len(words) == 0 {
			t.Fatalf("the manual has no line like %q", pattern)
		}
		return words[1:]
	}
	api.shell.run(t, append([]string{synod.Binary}, container{site: site}.translate(t, example(`synod certs .*synod-0=.*`))...)...)
	api.kubectl(t, example(`kubectl create secret .*`)...)
}

// mountVolumes makes an empty directory for each volume, and fills those of secrets.
func mountVolumes(t *testing.T, api *apiServer, pod podSpec, podName string) map[string]string {
	dir, mounts := t.TempDir(), map[string]string{}
	for _, m := range pod.Containers[0].VolumeMounts {
		mounts[m.MountPath] = filepath.Join(dir, m.Name, strings.ReplaceAll(m.SubPathExpr, "$(POD)", podName))
	}
	for _, v := range pod.Volumes {
		secret := api.kubectl(t, "get", "secret", v.Secret.SecretName, "--namespace=synod", "--output=jsonpath={.data}")
		files := decode[map[string][]byte](t, secret)
		if all := files; len(v.Secret.Items) > 0 {
			files = map[string][]byte{}
			for _, item := range v.Secret.Items {
				files[item.Path] = all[item.Key]
			}
		}
		for name, content := range files {
			if name == "ca.key" {
				t.Error("the secret holds the CA's key")
			}
			must(t, os.Chmod(write(t, filepath.Join(dir, v.Name, name), string(content)), v.Secret.DefaultMode))
		}
	}
	return mounts
}

// await waits until a probe gets an HTTP status.
func (spec podContainer) await(t *testing.T, c container, p probe, want string, members ...*daemon) {
	t.Helper()
	port := slices.IndexFunc(spec.Ports, func(port namedPort) bool { return port.Name == p.HTTPGet.Port })
	if port < 0 {
		t.Fatalf("the container has no port %q", p.HTTPGet.Port)
	}
	url := "http://" + c.places(fmt.Sprintf("%s:%d", c.host, spec.Ports[port].ContainerPort)) + p.HTTPGet.Path
	eventually(t, func() error {
		got, err := shell{}.try(t, "curl", "-sS", "--noproxy", "*", "-o", "/dev/null", "-w", "%{http_code}", url)
		if err == nil && got != want {
			err = fmt.Errorf("%s answers %s, want %s", url, got, want)
		}
		return err
	}, members...)
}
