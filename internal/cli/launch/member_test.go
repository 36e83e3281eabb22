package launch

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/host/httpserve"
)

func TestWebFlags(t *testing.T) {
	for arg, want := range map[string]string{
		"--enable-pprof": "{true [] []}",
		"--cors=":        "{false [] []}",
		"--cors=*":       "{false [*] []}",
		"--cors=https://a.example:443/, http://b.example:3000": "{false [https://a.example http://b.example:3000] []}",
		"--host-whitelist=db.example.,*,::1":                   "{false [] [db.example * ::1]}",

		"--cors=a.example":                   "--cors has",
		"--cors=https://a.example/page":      "--cors has",
		"--cors=https://*.example":           "--cors has",
		"--host-whitelist=db.example:2379":   "--host-whitelist has",
		"--host-whitelist=http://db.example": "--host-whitelist has",
		"--host-whitelist=*.example":         "--host-whitelist has",
	} {
		var flags webFlags
		var browsers httpserve.Browsers
		cmd := &cobra.Command{}
		flags.register(cmd)
		if err := cmd.ParseFlags([]string{arg}); err != nil {
			t.Fatal(err)
		}
		err := flags.Apply(&browsers)
		got := fmt.Sprintf("{%v %v %v}", flags.pprof, browsers.Origins, browsers.Hosts)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s gave %s, want %s", arg, got, want)
		}
	}
}
