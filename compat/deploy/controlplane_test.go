package deploy

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"testing"
)

const (
	replicas    = 3
	deployments = "/apis/apps/v1/namespaces/default/deployments"
	podsPath    = "/api/v1/namespaces/default/pods"

	kubeconfig = `{"apiVersion": "v1", "kind": "Config", "current-context": "c",
		"clusters": [{"name": "c", "cluster": {"server": %q, "certificate-authority": "crt"}}],
		"users": [{"name": "c", "user": {"token": %q}}],
		"contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}]}`
	node = `{"metadata": {"name": "worker"}, "status": {
		"capacity": {"cpu": "4", "memory": "8Gi", "pods": "110"}, "conditions": [{"type": "Ready", "status": "True"}]}}`
	// Each step of its rollout waits until a new pod is ready.
	deployment = `{"metadata": {"name": "web"}, "spec": {"replicas": %d, "selector": {"matchLabels": {"app": "web"}},
		"strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
		"template": {"metadata": {"labels": {"app": "web"}},
			"spec": {"terminationGracePeriodSeconds": 0, "containers": [{"name": "web", "image": %q}]}}}}`
	podIsReady = `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`
)

// A controlPlane is kube-apiserver, the controller manager and the scheduler. The test stands in for a kubelet.
type controlPlane struct {
	api     *apiServer
	daemons []*daemon
}

func startControlPlane(t *testing.T, endpoints []string, certsDir string) controlPlane {
	api := newAPIServer(t)
	api.start(t, endpoints, certsDir)
	write(t, filepath.Join(api.shell.dir, "kubeconfig"), fmt.Sprintf(kubeconfig, api.url(), api.token))
	start := func(program string, flags ...string) *daemon {
		// These limits are such that a slow machine loses neither a lead nor the node.
		return api.shell.start(t, program, append([]string{program, "--kubeconfig=kubeconfig", "--secure-port=0",
			"--leader-elect-lease-duration=10m", "--leader-elect-renew-deadline=9m"}, flags...)...)
	}
	c := controlPlane{api, []*daemon{api.daemon, start("kube-scheduler"),
		start("kube-controller-manager", "--node-monitor-grace-period=1h", "--flex-volume-plugin-dir=plugins")}}
	c.send(t, http.MethodPost, "/api/v1/nodes", node)
	return c
}

// send repeats a request until it has taken effect.
func (c controlPlane) send(t *testing.T, method, path, body string) {
	t.Helper()
	eventually(t, func() error {
		code, err := c.api.call(t, method, path, body, nil)
		if method == http.MethodPost && code == http.StatusConflict {
			return nil // an attempt that seemed to fail has made it
		}
		return err
	}, c.daemons...)
}

type pod struct {
	Metadata struct{ Name string }
	Spec     struct {
		NodeName   string
		Containers []struct{ Image string }
	}
	Status struct{ Phase string }
}

// rollOut waits until the Deployment has only ready pods of an image. It marks each pod
// ready that the scheduler has bound, and calls starting before the first attempt at that.
func (c controlPlane) rollOut(t *testing.T, image string, starting func()) {
	t.Helper()
	seen := map[string]bool{}
	eventually(t, func() error {
		var pods struct{ Items []pod }
		if _, err := c.api.call(t, http.MethodGet, podsPath, "", &pods); err != nil {
			return err
		}
		for _, p := range pods.Items {
			if p.Spec.NodeName == "" || p.Status.Phase == "Running" {
				continue
			}
			if !seen[p.Metadata.Name] {
				seen[p.Metadata.Name] = true
				starting()
			}
			if _, err := c.api.call(t, http.MethodPatch, podsPath+"/"+p.Metadata.Name+"/status", podIsReady, nil); err != nil {
				return err
			}
		}
		stray := func(p pod) bool { return p.Spec.Containers[0].Image != image || p.Status.Phase != "Running" }
		if len(pods.Items) != replicas || slices.ContainsFunc(pods.Items, stray) {
			return fmt.Errorf("the pods are %+v", pods.Items)
		}
		return c.complete(t)
	}, c.daemons...)
}

// complete returns an error unless the controller says that the rollout is over.
func (c controlPlane) complete(t *testing.T) error {
	var d struct {
		Metadata struct{ Generation int }
		Status   struct{ ObservedGeneration, Replicas, UpdatedReplicas, AvailableReplicas int }
	}
	if _, err := c.api.call(t, http.MethodGet, deployments+"/web", "", &d); err != nil {
		return err
	}
	if s := d.Status; s.ObservedGeneration != d.Metadata.Generation || s.Replicas != replicas || s.UpdatedReplicas != replicas || s.AvailableReplicas != replicas {
		return fmt.Errorf("the Deployment is %+v", d)
	}
	return nil
}

// rollOutUnderKills kills each member in turn, and so the leader too. Each stays down for one step of a rollout.
func (c controlPlane) rollOutUnderKills(t *testing.T, members []*staticPod) {
	c.send(t, http.MethodPost, deployments, fmt.Sprintf(deployment, replicas, "web:1"))
	c.rollOut(t, "web:1", func() {})

	kills := 0
	revive := func() {
		if kills > 0 {
			members[(kills-1)%len(members)].start(t)
		}
		for _, m := range members {
			m.awaitProbes(t)
		}
	}
	c.send(t, http.MethodPatch, deployments+"/web", fmt.Sprintf(deployment, replicas, "web:2"))
	c.rollOut(t, "web:2", func() {
		revive()
		members[kills%len(members)].Kill()
		kills++
	})
	if revive(); kills < len(members) {
		t.Errorf("the rollout was over after %d kills", kills)
	}
}
