package mqtt

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/internal/testing/testkit"
)

func brokerFlag(port int) string { return "--mqtt=mqtt://" + testcluster.Loopback(port) }

func TestReadingsAndResultsGoThroughMosquitto(t *testing.T) {
	t.Parallel()
	port := freePorts(t, 4)
	startBroker(t, port, open)
	w := watch(t, port)
	w.publish("0/sensor", "18", true) // before the node is there

	var nodes []*testcluster.Program
	for _, name := range []string{"0", "1", "2"} {
		// The filter covers the results too, which must not come back as readings.
		nodes = append(nodes, launchNode(t, "--topology=line:3", fmt.Sprint("--port=", port+1), "--name", name, "--quantity=temperature",
			brokerFlag(port), "--mqtt-readings", name+"/#", "--mqtt-results", name+"/mean"))
	}
	awaitAll := func(pattern string) {
		t.Helper()
		for _, topic := range []string{"0/mean", "1/mean", "2/mean"} {
			w.await(topic, `^\{"time":.*"settled":true,"nodes":3,"quantities":\{"temperature":\{`+pattern+`.*\}\}\}$`)
		}
	}
	awaitAll(`"mean":18,`)
	testkit.AwaitMatch(t, "msg=subscribed", nodes[2].Output)
	w.publish("2/sensor", `{"temperature": 25, "battery": 90, "state": "ON"}`, false)
	awaitAll(`"mean":21.5,"min":18,"max":25,"count":2,`)

	for _, bad := range []string{"NaN", "21,5", "\xff\x00", "99" + strings.Repeat(" ", 100<<10)} {
		w.publish("2/sensor", bad, false)
	}
	testkit.AwaitMatch(t, `bad reading" topic=2/sensor .*64 KiB.* total=4`, nodes[2].Output)
	w.publish("0/sensor", "temperature=", false)
	awaitAll(`"mean":25,`)
	watch(t, port).await("1/mean", `"mean":25,`) // which is retained for a latecomer

	// Whether a node stops or dies, its result goes with it.
	must(t, nodes[2].Terminate(bounded(t)))
	testkit.AwaitMatch(t, "inputs_taken=1 inputs_skipped=4 ", nodes[2].Output)
	nodes[0].Kill()
	w.await("0/mean", "^$")
	w.await("2/mean", "^$")
	late := watch(t, port)
	late.await("1/mean", `"settled":true,"nodes":1,"quantities":\{\}`)
	late.publish("end", "of what is retained", false)
	late.await("end", "retained")
	if a, b := late.latest("0/mean"), late.latest("2/mean"); a != "nothing" || b != "nothing" {
		t.Errorf("the broker still has %q and %q", a, b)
	}
}

func TestNodeOutlivesItsBroker(t *testing.T) {
	t.Parallel()
	port := freePorts(t, 1)
	node := launchNode(t, "--name=a", "--reading=0", brokerFlag(port), "--mqtt-readings=in", "--mqtt-results=out")
	testkit.AwaitMatch(t, "cannot connect to the broker", node.Output)
	testkit.AwaitMatch(t, `"mean":0,`, node.Output)
	for life := 1; life <= 2; life++ {
		broker := startBroker(t, port, open)
		w := watch(t, port)
		w.await("out", fmt.Sprintf(`"mean":%d,`, life-1)) // though nothing has changed
		w.publish("in", fmt.Sprint(life), true)
		w.await("out", fmt.Sprintf(`"mean":%d,`, life))
		broker.Kill()
		testkit.AwaitMatch(t, fmt.Sprintf("(?s)(lost the broker.*){%d}", life), node.Output)
	}
	must(t, node.Terminate(bounded(t)))
}

func TestStalledBrokerHoldsUpNeitherNodeNorExit(t *testing.T) {
	t.Parallel()
	port := freePorts(t, 3)
	broker := startBroker(t, port, open)
	wiring := []string{"--topology=line:2", fmt.Sprint("--port=", port+1)}
	node := launchNode(t, append(wiring, "--name=0", "--reading=1", brokerFlag(port), "--mqtt-results=out")...)
	watch(t, port).await("out", `"mean":1,`)
	must(t, broker.Pause())
	other := launchNode(t, append(wiring, "--name=1", "--reading=3")...)
	testkit.AwaitMatch(t, `"mean":2,`, node.Output)
	other.Kill()
	testkit.AwaitMatch(t, `(?s)"mean":2,.*"settled":true,"nodes":1,`, node.Output)
	must(t, node.Terminate(bounded(t)))
}

func TestTLSPasswordAndRefusals(t *testing.T) {
	t.Parallel()
	run := func(path string, args ...string) {
		if out, err := exec.Command(path, args...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", path, err, out)
		}
	}
	certs, passwords := t.TempDir(), filepath.Join(t.TempDir(), "passwords")
	run(synod, "certs", "--dir", certs, "broker=127.0.0.1")
	run("mosquitto_passwd", "-c", "-b", passwords, "sensor", "open sesame")
	port := freePorts(t, 2)
	startBroker(t, port, fmt.Sprintf("%s\nlistener %d 127.0.0.1\ncertfile %s\nkeyfile %s\npassword_file %s\nacl_file %s",
		open, port+1, pki.CertFile(certs, "broker"), pki.KeyFile(certs, "broker"), passwords,
		writeFile(t, "topic read #\nuser sensor\ntopic write allowed\n")))

	node := func(name, password, topic string, more ...string) *testcluster.Program {
		return launchNode(t, append(more, "--name", name, "--reading=7", "--mqtt-results", topic,
			"--mqtt=mqtts://sensor@"+testcluster.Loopback(port+1), "--mqtt-password-file", writeFile(t, password))...)
	}
	trust := "--mqtt-cacert=" + pki.CAFile(certs)
	for cause, refused := range map[string]*testcluster.Program{
		"cannot connect.*unknown authority": node("wary", "open sesame", "allowed"),
		"cannot connect.*Not authorized":    node("wrong", "open barley", "allowed", trust),
		"cannot publish.*(?i)not author":    node("barred", "open sesame", "forbidden", trust),
	} {
		testkit.AwaitMatch(t, cause, refused.Output)
		if strings.Contains(refused.Output(), "open ") {
			t.Errorf("a password was logged: %s", refused.Output())
		}
	}
	node("good", "\ufeffopen sesame\r\n", "allowed", trust)
	watch(t, port).await("allowed", `"node":"good".*"mean":7,`)
}

func TestEachSensorCounts(t *testing.T) {
	t.Parallel()
	port := freePorts(t, 3)
	startBroker(t, port, open)
	w := watch(t, port)
	for topic, value := range map[string]string{"house/hall": "10", "house/attic": "20", "shed": "60"} {
		w.publish(topic, value, true)
	}
	wiring := []string{"--topology=line:2", fmt.Sprint("--port=", port+1)}
	launchNode(t, append(wiring, "--name=0", brokerFlag(port), "--mqtt-readings=house/+", "--mqtt-readings=shed", "--mqtt-readings=house/#")...)
	relay := launchNode(t, append(wiring, "--name=1")...)
	testkit.AwaitMatch(t, `"mean":30,"min":10,"max":60,"count":3,`, relay.Output)
	w.publish("house/hall", "40", false)
	testkit.AwaitMatch(t, `"mean":40,"min":20,"max":60,"count":3,`, relay.Output)
}
