package netflags

import (
	"regexp"
	"testing"
)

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

func TestARefusalNamesWhatIsMissing(t *testing.T) {
	store := Guard{PasswordFlag: "root-password-file"}
	for _, c := range []struct {
		flag, scheme string
		guard        Guard
		want         string
	}{
		{ClientFlag, "https", store, "neither a certificate nor a password, .*; add --root-password-file FILE"},
		{ClientFlag, "http", store, "; use https:// .* --cert-file and --root-password-file"},
		{ClientFlag, "https", Guard{}, "asks for no certificate, .*; demand one with --cert-file and --trusted-ca-file"},
		{PeerFlag, "https", Guard{}, "asks for no certificate, .*; demand one with --peer-cert-file and --peer-trusted-ca-file"},
	} {
		if _, err := ParseListenURLs(c.flag, c.scheme+"://0.0.0.0:2379", c.guard); err == nil || !regexp.MustCompile(c.want).MatchString(err.Error()) {
			t.Errorf("%v does not match %q", err, c.want)
		}
	}
}
