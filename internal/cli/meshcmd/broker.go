package meshcmd

import (
	"net/url"

	"github.com/spf13/pflag"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/mesh/mqtt"
)

// brokerFlags say how a node uses MQTT.
type brokerFlags struct {
	readings             []string
	url, results         string
	passwordFile, caFile string
}

func (f *brokerFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.url, "mqtt", "", "the broker's `URL`: mqtt://[USER@]HOST[:PORT], or mqtts:// for TLS")
	flags.StringArrayVar(&f.readings, "mqtt-readings", nil, "take readings from each `topic` that this matches, as from a sensor of its own; may be repeated")
	flags.StringVar(&f.results, "mqtt-results", "", "keep the newest result on this `topic`")
	flags.StringVar(&f.passwordFile, "mqtt-password-file", "", "a `file` with the password of the URL's user")
	flags.StringVar(&f.caFile, "mqtt-cacert", "", "a PEM `file` of the CAs that vouch for the broker (default: the system's)")
}

// config has no Broker if the node uses none.
func (f *brokerFlags) config(insecure bool) (cfg mqtt.Config, err error) {
	if len(f.readings) == 0 && f.url+f.results+f.passwordFile+f.caFile == "" {
		return cfg, nil
	}
	if f.url == "" || len(f.readings) == 0 && f.results == "" {
		return cfg, command.Usagef("MQTT takes --mqtt, and one or both of --mqtt-readings and --mqtt-results")
	}
	cfg = mqtt.Config{Subscribe: f.readings, Publish: f.results}
	if cfg.Broker, err = mqtt.ParseBroker(f.url); err != nil {
		return cfg, command.Usagef("--mqtt %v", err)
	}
	for _, filter := range f.readings {
		if err := mqtt.CheckFilter(filter); err != nil {
			return cfg, command.Usagef("--mqtt-readings %v", err)
		}
	}
	if err := mqtt.CheckTopic(f.results); err != nil && f.results != "" {
		return cfg, command.Usagef("--mqtt-results %v", err)
	}
	if f.caFile != "" {
		if cfg.Broker.Scheme != "mqtts" {
			return cfg, command.Usagef("--mqtt-cacert needs an mqtts:// URL")
		}
		if cfg.Roots, err = pki.LoadPool(f.caFile); err != nil {
			return cfg, err
		}
	}
	if f.passwordFile != "" {
		cfg.Password, err = f.password(cfg.Broker, insecure)
	}
	return cfg, err
}

func (f *brokerFlags) password(broker *url.URL, insecure bool) ([]byte, error) {
	switch exposure := (host.Exposure{Authenticated: broker.Scheme == "mqtts", Insecure: insecure}); {
	case broker.User.Username() == "":
		return nil, command.Usagef("--mqtt-password-file needs a user, as in mqtt://USER@HOST")
	case !exposure.Allows(broker.Host):
		return nil, command.Usagef("mqtt:// would send the password to %s in the clear; use mqtts://, or add --insecure if you trust the network", broker.Host)
	}
	return mqtt.ReadPassword(f.passwordFile)
}
