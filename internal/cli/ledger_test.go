//go:build linux

package cli

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestLedgerScripts(t *testing.T) {
	params := scriptsIn("testdata/ledger")
	// capture VARIABLE PATTERN keeps the first group of a match in the last output.
	params.Cmds["capture"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Setenv(args[0], regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))[1])
	}
	// substitute FILE OLD NEW
	params.Cmds["substitute"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Replace(ts.ReadFile(args[0]), args[1], args[2], 1)), 0o600))
	}
	// copy-dir FROM TO
	params.Cmds["copy-dir"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(os.CopyFS(ts.MkAbs(args[1]), os.DirFS(ts.MkAbs(args[0]))))
	}
	testscript.Run(t, params)
}

func TestLedgerManual(t *testing.T) {
	const client = " $E $D --command-timeout 1m"
	runManual(t, "ledger.md", map[string]string{
		"ledger keygen":              "exits 0 %s\nexists alice.key alice.pub",
		"ledger dev --authors":       "start dev %s --port $PORT\nawait dev '^Endpoints: '$A0,$A2,$A4'$'",
		"ledger append":              "exits 0 %s" + client + "\ncp stdout receipt.json",
		"ledger show":                "exits 0 %s" + client + "\nstdout '^head +1:'",
		"ledger show 1":              "exits 0 %s" + client + "\nstdout ' 1  deployed-v2'",
		"ledger export":              "exits 0 %s" + client,
		"ledger trust":               "exits 0 %s" + client + "\ncp stdout trust.json",
		"ledger verify audit.ledger": "exits 0 %s\nstdout 'blocks 0 to 1, with 1 transaction$'",
		"ledger verify receipt.json": "exits 0 %s\nstdout 'payload +deployed-v2'",
		"ledger prove":               "exits 0 %s" + client + "\nstdout block_path",
		"ledger serve":               "start n1 %s --listen-client-urls http://$A18 --listen-peer-urls http://$A19\nawait n1 'is ready'",
		"ledger dev --engine pow":    "start mined %s --port $PORT10\nawait mined '^Endpoints: '",
		"sim ledger":                 "exits 0 %s --runs 1\nstdout '^violations +0'",
		"sim ledger race":            "exits 0 %s --runs 10\nstdout '^5 +0.091%%'",
	})
}
