package netflags

import "testing"

func TestListeningBeyondLoopbackNeedsInsecure(t *testing.T) {
	for host, loopback := range map[string]bool{
		"127.0.0.1": true, "127.0.0.2": true, "[::1]": true, "localhost": true,
		"0.0.0.0": false, "[::]": false, "192.0.2.1": false,
	} {
		url := "http://" + host + ":2379"
		if _, err := ParseListenURLs("flag", url, Guard{CertAuth: true}); (err == nil) != loopback {
			t.Errorf("%s gives %v", url, err)
		}
		if _, err := ParseListenURLs("flag", url, Guard{Insecure: true}); err != nil {
			t.Errorf("%s with --insecure gives %v", url, err)
		}
		if _, err := ParseListenURLs("flag", "https://"+host+":2379", Guard{CertAuth: true}); err != nil {
			t.Errorf("%s with TLS gives %v", host, err)
		}
		if _, err := ParseListenURLs("flag", "https://"+host+":2379", Guard{}); (err == nil) != loopback {
			t.Errorf("%s with TLS that demands no certificate gives %v", host, err)
		}
	}
}
