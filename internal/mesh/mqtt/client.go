package mqtt

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eclipse/paho.golang/autopaho"
	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
)

const (
	keepAliveSeconds = 20
	// maxPacket is the most that the broker may send at once. It drops what is larger.
	maxPacket = 1 << 20
	// The pause before a connection doubles between these. A refused request is
	// made again after the longer one.
	minPause = 125 * time.Millisecond
	maxPause = 4 * time.Second
	// closeTimeout is how long Close waits for a broker that has stalled.
	closeTimeout = 2 * time.Second
)

// A Client is a connection that mends itself. Its methods may be called from any goroutine.
type Client struct {
	cfg     Config
	manager *autopaho.ConnectionManager
	stop    context.CancelFunc

	connection atomic.Uint64 // the number of the latest one, from 1
	newest     atomic.Pointer[[]byte]
	wake       chan struct{}
	history    history

	mu       sync.Mutex
	troubles map[string]string // by message, the cause that was last logged
}

// Connect starts a client, without waiting for the broker.
func Connect(cfg Config) (*Client, error) {
	ctx, stop := context.WithCancel(context.Background())
	c := &Client{cfg: cfg, stop: stop, wake: make(chan struct{}, 1), troubles: map[string]string{}}
	c.cfg.Logger = cfg.Logger.With("broker", cfg.Broker.Host)
	var err error
	if c.manager, err = autopaho.NewConnection(ctx, c.options()); err != nil {
		stop()
		return nil, err
	}
	go c.run(ctx)
	return c, nil
}

func (c *Client) options() autopaho.ClientConfig {
	const unreachable = "cannot connect to the broker, and will keep trying"
	options := autopaho.ClientConfig{
		ServerUrls:      []*url.URL{c.cfg.Broker},
		TlsCfg:          &tls.Config{RootCAs: c.cfg.Roots},
		ConnectUsername: c.cfg.Broker.User.Username(),
		ConnectPassword: c.cfg.Password,
		KeepAlive:       keepAliveSeconds,
		ConnectPacketBuilder: func(connect *paho.Connect, _ *url.URL) (*paho.Connect, error) {
			connect.CleanStart = true
			connect.Properties = &paho.ConnectProperties{MaximumPacketSize: new(uint32(maxPacket)), RequestProblemInfo: true}
			return connect, nil
		},
		DisconnectPacketBuilder: func() *paho.Disconnect {
			return &paho.Disconnect{ReasonCode: packets.DisconnectDisconnectWithWillMessage}
		},
		ReconnectBackoff: func(attempt int) time.Duration { return min(minPause<<min(attempt, 8), maxPause) },
		OnConnectError:   func(err error) { c.report(unreachable, explained(err)) },
		OnConnectionUp: func(*autopaho.ConnectionManager, *paho.Connack) {
			c.report(unreachable, nil)
			c.cfg.Logger.Info("connected to the broker")
			c.connection.Add(1)
			c.nudge()
		},
		OnConnectionDown: func() (reconnect bool) {
			c.cfg.Logger.Warn("lost the broker")
			return true
		},
		ClientConfig: paho.ClientConfig{ClientID: c.cfg.clientID()},
	}
	if len(c.cfg.Subscribe) > 0 {
		options.OnPublishReceived = append(options.OnPublishReceived, func(m paho.PublishReceived) (bool, error) {
			if p := m.Packet; c.history.isNews(p.Topic, p.Payload, p.Retain) {
				c.cfg.Receive(p.Topic, p.Payload)
			}
			return true, nil
		})
	}
	if c.cfg.Publish != "" {
		options.WillMessage = &paho.WillMessage{Topic: c.cfg.Publish, Retain: true}
	}
	return options
}

// Post makes payload the newest result. The caller must not touch it again.
func (c *Client) Post(payload []byte) {
	c.newest.Store(&payload)
	c.nudge()
}

// Close disconnects, which removes the result from the broker.
func (c *Client) Close() {
	c.stop()
	select {
	case <-c.manager.Done():
	case <-time.After(closeTimeout):
	}
}

func (c *Client) nudge() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// progress is what has been done on one connection.
type progress struct {
	connection uint64
	pending    []string // the filters that it has yet to subscribe to
	published  *[]byte
}

func (c *Client) run(ctx context.Context) {
	var done progress
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.wake:
		case <-retry:
		}
		if latest := c.connection.Load(); latest != done.connection {
			done = progress{connection: latest, pending: slices.Clone(c.cfg.Subscribe)}
		}
		if retry = nil; !c.catchUp(ctx, &done) {
			retry = time.After(maxPause)
		}
	}
}

// catchUp makes the requests that are due, and reports whether they all succeeded.
func (c *Client) catchUp(ctx context.Context, done *progress) bool {
	done.pending = slices.DeleteFunc(done.pending, func(filter string) bool {
		return c.report("cannot subscribe to "+filter+", and will keep trying", c.subscribe(ctx, filter))
	})
	newest := c.newest.Load()
	if newest != done.published && c.report("cannot publish, and will keep trying", c.publish(ctx, *newest)) {
		done.published = newest
	}
	return len(done.pending) == 0 && done.published == newest
}

func (c *Client) subscribe(ctx context.Context, filter string) error {
	// NoLocal keeps a wide filter from bringing back the node's own results. The
	// standard forbids it on a shared subscription.
	options := paho.SubscribeOptions{Topic: filter, NoLocal: !strings.HasPrefix(filter, "$share/")}
	ack, err := c.manager.Subscribe(ctx, &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{options}})
	switch {
	case err == nil:
		c.cfg.Logger.Info("subscribed", "topic", filter)
	case ack != nil:
		return errors.New((&packets.Suback{Reasons: ack.Reasons}).Reason(0))
	}
	return err
}

// publish asks for an acknowledgement, the only way to learn of a refusal.
func (c *Client) publish(ctx context.Context, payload []byte) error {
	_, err := c.manager.Publish(ctx, &paho.Publish{Topic: c.cfg.Publish, Payload: payload, QoS: 1, Retain: true})
	return err
}

// report logs a failure unless it is the same as the last, or is only the echo of
// a lost connection. It returns whether err is nil.
func (c *Client) report(message string, err error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err == nil:
		delete(c.troubles, message)
	case errors.Is(err, autopaho.ConnectionDownError), errors.Is(err, paho.ErrConnectionLost), errors.Is(err, context.Canceled):
	case c.troubles[message] != err.Error():
		c.troubles[message] = err.Error()
		c.cfg.Logger.Warn(message, "cause", err)
	}
	return err == nil
}

// explained puts a broker's refusal into words.
func explained(err error) error {
	if refusal, ok := errors.AsType[*autopaho.ConnackError](err); ok {
		return fmt.Errorf("it refused with code %#x: %s", refusal.ReasonCode, (&packets.Connack{ReasonCode: refusal.ReasonCode}).Reason())
	}
	return err
}

// maxTopics bounds a history. One that is full starts again.
const maxTopics = 1 << 14

// A history knows the last message of each topic. A broker sends a retained one again at
// each connection, which would make a dead sensor's reading look fresh.
type history struct {
	mu   sync.Mutex
	last map[digest]digest
}

type digest = [sha256.Size]byte

func (h *history) isNews(topic string, payload []byte, retained bool) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	key, sum := sha256.Sum256([]byte(topic)), sha256.Sum256(payload)
	before, known := h.last[key]
	if h.last == nil || !known && len(h.last) == maxTopics {
		h.last = map[digest]digest{}
	}
	h.last[key] = sum
	return !retained || before != sum
}
