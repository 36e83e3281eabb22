package mqtt

import (
	"fmt"
	"net"
	"os/user"
	"sync"
	"testing"

	"github.com/eclipse/paho.golang/paho"

	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/internal/testing/testkit"
)

// startBroker runs a Mosquitto that keeps nothing on disk. The settings follow its listener.
func startBroker(t *testing.T, port int, settings string) *testcluster.Program {
	t.Helper()
	// Started as root it would become another user, who cannot read the test's files.
	self, err := user.Current()
	must(t, err)
	config := fmt.Sprintf("user %s\nlistener %d 127.0.0.1\n%s\n", self.Username, port, settings)
	broker := launch(t, *mosquitto, "-c", writeFile(t, config))
	testkit.AwaitMatch(t, "mosquitto version .* running", broker.Output)
	return broker
}

const open = "allow_anonymous true"

// A watcher is another client of the broker: it plays the sensors, and watches the results.
type watcher struct {
	t      *testing.T
	client *paho.Client

	mu     sync.Mutex
	newest map[string]string // by topic
}

func watch(t *testing.T, port int) *watcher {
	t.Helper()
	conn, err := net.Dial("tcp", testcluster.Loopback(port))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	w := &watcher{t: t, newest: map[string]string{}}
	w.client = paho.NewClient(paho.ClientConfig{
		Conn: conn, PacketTimeout: waitTimeout, OnPublishReceived: []func(paho.PublishReceived) (bool, error){w.receive},
	})
	_, err = w.client.Connect(bounded(t), &paho.Connect{CleanStart: true, KeepAlive: 600})
	must(t, err)
	_, err = w.client.Subscribe(bounded(t), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: "#"}}})
	must(t, err)
	return w
}

func (w *watcher) receive(m paho.PublishReceived) (bool, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.newest[m.Packet.Topic] = string(m.Packet.Payload)
	return true, nil
}

func (w *watcher) publish(topic, payload string, retain bool) {
	w.t.Helper()
	_, err := w.client.Publish(bounded(w.t), &paho.Publish{Topic: topic, Payload: []byte(payload), QoS: 1, Retain: retain})
	must(w.t, err)
}

// latest is a topic's newest message, or "nothing" if it has had none.
func (w *watcher) latest(topic string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if payload, ok := w.newest[topic]; ok {
		return payload
	}
	return "nothing"
}

func (w *watcher) await(topic, pattern string) {
	w.t.Helper()
	testkit.AwaitMatch(w.t, pattern, func() string { return w.latest(topic) })
}
