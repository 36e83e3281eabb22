package servecmd

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

// gather returns serve's flags under a file, some variables and a command line.
func gather(t *testing.T, file, environ string, args ...string) (*pflag.FlagSet, string, error) {
	path, flags := filepath.Join(t.TempDir(), "etcd.yaml"), NewServe().Flags()
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	notes, err := sources{environ: append(strings.Fields(environ), "ETCD_CONFIG_FILE="+path)}.gather(flags)
	return flags, fmt.Sprint(notes), err
}

func wantFlags(t *testing.T, flags *pflag.FlagSet, want map[string]string) {
	t.Helper()
	for name, value := range want {
		if got := flags.Lookup(name).Value.String(); got != value {
			t.Errorf("--%s is %q, want %q", name, got, value)
		}
	}
}

func TestPrecedenceOfSettings(t *testing.T) {
	flags, notes, err := gather(t, "name: file\ndata-dir: file\ncerts-dir: file\nwriters: [file]\ncorrupt-check-time: 1h",
		"SYNOD_NAME=synod SYNOD_DATA_DIR=synod SYNOD_CERTS_DIR= ETCD_NAME=etcd ETCD_CERTS_DIR=etcd ETCD_WRITERS=etcd ETCD_CPUPROFILE=etcd "+
			"SYNOD_PORT=tcp://10.0.0.1:2379 ETCD_SERVICE_HOST=10.0.0.1 SYNOD_PEER_PORT_2380_TCP_ADDR=10.0.0.1 ETCD_NAEM=secret",
		"--name=flag", "--experimental-corrupt-check-time=1m")
	if err != nil {
		t.Fatal(err)
	}
	wantFlags(t, flags, map[string]string{
		"name": "flag", "data-dir": "synod", "certs-dir": "file", "writers": "[file]", "cpuprofile": "etcd", "corrupt-check-time": "1m0s",
	})
	if strings.Count(notes, "names no flag") != 1 || !strings.Contains(notes, "ETCD_NAEM") || strings.Contains(notes, "secret") ||
		!strings.Contains(notes, "ETCD_NAME by --name") {
		t.Errorf("the notes are %s", notes)
	}
}

func TestEtcdsConfigurationFile(t *testing.T) {
	const file = `---
name: 007
wal-dir:
heartbeat-interval: 100
election-timeout: 1000
quota-backend-bytes: 0
watch-progress-notify-interval: 5000000000
discovery: ''
discovery-fallback: proxy
discovery-config: {token: t, client: {endpoints: [a, b], secure: {cacert: ca.crt}}}
proxy: off
force-new-cluster: false
log-outputs: [stderr, a.log]
client-transport-security: &shared
  cert-file: a.crt
  client-cert-auth: yes
  auto-tls: no
peer-transport-security:
  <<: *shared
  cert-file: b.crt
  allowed-cn: [x, y]
`
	for _, saved := range []string{file, "\ufeff" + strings.ReplaceAll(file, "\n", "\r\n") + "---\r\n"} {
		flags, _, err := gather(t, saved, "")
		if err != nil {
			t.Fatal(err)
		}
		wantFlags(t, flags, map[string]string{
			"name": "007", "heartbeat-interval": "100ms", "election-timeout": "1s", "watch-progress-notify-interval": "5s",
			"log-outputs": "[stderr,a.log]", "cert-file": "a.crt", "client-cert-auth": "true",
			"discovery-token": "t", "discovery-endpoints": "[a,b]", "discovery-cacert": "ca.crt",
			"peer-cert-file": "b.crt", "peer-client-cert-auth": "true", "peer-cert-allowed-cn": "[x,y]",
		})
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for file, cause := range map[string]string{
		"nick: a\npeer-transport-security: {ca: b}":               `"nick" (line 1), "peer-transport-security.ca" (line 2)`,
		"name: a\nname: b":                                        "already defined",
		"cert-file: a\nclient-transport-security: {cert-file: b}": "a second time",
		"name: a\n---\nname: b":                                   "second document",
		"ETCD_NAME=a":                                             "keys and values",
		"socket-options:\n\treuse-port: true":                     "plain spaces",
		"name: [a, b]":                                            "not a list",
		"name: {a: b}":                                            "not more keys",
		"name: a\n\tdata-dir: b":                                  "line 2",
		"\nelection-timeout: soon":                                "election-timeout on line 2",
		"force-new-cluster: true":                                 "synod snapshot recover",
		"discovery: https://example.com":                          "--initial-cluster",
		"data-dir: ~/synod":                                       "nothing has expanded the ~",
	} {
		if _, _, err := gather(t, file, ""); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gives %v, want %q", file, err, cause)
		}
	}
}

func TestVariablesFromAFileSavedOnWindows(t *testing.T) {
	flags := NewServe().Flags()
	if _, err := (sources{environ: []string{"ETCD_NAME=a\r", "SYNOD_DATA_DIR=d\r", "ETCD_CERTS_DIR=\r"}}).gather(flags); err != nil {
		t.Fatal(err)
	}
	wantFlags(t, flags, map[string]string{"name": "a", "data-dir": "d", "certs-dir": ""})
}
