//go:build linux

package cli

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// outcomes has, for each example in the quick start, what it should do. Each is a piece
// of script, in which %s is the example's arguments. They run in the manual's
// order, and the first leaves a cluster running on $A0 for the clients.
var outcomes = map[string]string{
	"dev": "start dev %s --port $PORT\nawait dev '^Endpoints: '$A0,$A2,$A4'$'",
	"dev --nodes 5 --port 3379 --data-dir five": "start five %s\nawait five '^Endpoints: ([^,]+,){4}[^,]+$'\n" +
		"signal five TERM\nended five 0\nexists five/n4",
	"serve --name n1": "start n1 %s\n" +
		"env C=--initial-cluster=n1=http://$A11,n2=http://$A13,n3=http://$A15\n" +
		"start n2 serve --name n2 $C --listen-client-urls http://$A12 --listen-peer-urls http://$A13\n" +
		"start n3 serve --name n3 $C --listen-client-urls http://$A14 --listen-peer-urls http://$A15\n" +
		"await n1 '^Member n1 is ready'",
	"put greeting hello":  "exits 0 %s $E $D\nstdout '^OK$'",
	"put logo < logo.png": `unquote-to logo.png '"\x89PNG\r\n\x00"'` + "\nstdin logo.png\nexits 0 %s $E $D",
	"get greeting":        "exits 0 %s $E $D\n" + `stdout '\Agreeting\nhello\n\z'`,
	"get logo --raw":      "exits 0 %s $E $D\ncmp stdout logo.png",
	"get /jobs/":          "exits 0 put /jobs/1 build $E $D\nexits 0 %s $E $D\n" + `stdout '\A/jobs/1\n\z'`,
	"watch /jobs/":        "start w %s --rev 1 $E $D\n" + `await w '^\{"type":"PUT".*"build"'`,
	"del /jobs/":          "exits 0 %s $E $D\nstdout '^1$'\n" + `await w '^\{"type":"DELETE"'`,
}

// simOutcomes are those of docs/simulator.md. The store's is cut short.
var simOutcomes = map[string]string{
	"sim generals":         "exits 1 %s\nstdout 'Validity is violated'",
	"sim flp":              "exits 0 %s\nstdout 'Safety held throughout'",
	"sim store --runs 100": "exits 0 %s --runs 1\nstdout .",
	"sim store --seed 3":   "exits 0 %s --duration 1s\nstdout '^runs +1$'\nexists run.jsonl",

	"sim mesh":                   "exits 0 %s\nstdout '^settled +yes'\nexists grid.png",
	"sim mesh --topology ring:4": "exits 0 %s\nstdout '^converged +1000 of 1000'",
}

// freePorts moves the manual's examples to the script's own ports.
var freePorts = strings.NewReplacer("127.0.0.1:2379", "$A10", "127.0.0.1:2380", "$A11",
	"127.0.0.1:2382", "$A13", "127.0.0.1:2384", "$A15", "127.0.0.1:2386", "$A13", "127.0.0.1:2388", "$A15",
	"127.0.0.1:2390", "$A11", "--port 3379", "--port $PORT10",
	"10.0.0.1:2379", "$A0", "10.0.0.1:2380", "$A1", "10.0.0.2:2379", "$A2", "10.0.0.2:2380", "$A3",
	"10.0.0.3:2379", "$A4", "10.0.0.3:2380", "$A5", "=10.0.0.1", "=127.0.0.1", "=10.0.0.2", "=127.0.0.1", "=10.0.0.3", "=127.0.0.1")

// outcomeOf returns the outcome whose key is the longest that begins an example.
func outcomeOf(example string, outcomes map[string]string) string {
	for words := strings.Fields(example); len(words) > 0; words = words[:len(words)-1] {
		if outcome, ok := outcomes[strings.Join(words, " ")]; ok {
			return outcome
		}
	}
	return ""
}

func TestManual(t *testing.T) { runManual(t, "quickstart.md", outcomes) }

func TestSecurityManual(t *testing.T) {
	t.Parallel()
	runManual(t, "security.md", map[string]string{
		"certs":             "exits 0 %s\nexists certs/ca.crt certs/n3.key certs/app.crt",
		"certs n4=10.0.0.4": "exits 0 %s\nstdout 'ca.crt .* kept$'\nstdout 'n4.crt .* made$'",
		"serve --root-password-file": `unquote-to root.txt '"sesame\n"'` +
			"\nstart n1 %s --listen-client-urls http://$A0 --listen-peer-urls http://$A1\nawait n1 'is ready'",
		"put": "exits 0 %s $E $D\nexits 1 get greeting $E $D\nstderr 'add --user'",
	})
}

// The three machines are all on loopback here.
func TestThreeMachinesManual(t *testing.T) {
	runManual(t, "cluster.md", map[string]string{
		"certs":           "exits 0 %s",
		"serve --name n1": "start n1 %s",
		"serve --name n2": "start n2 %s",
		"serve --name n3": "start n3 %s\nawait n1 '^Member n1 is ready'",
		"status":          "eventually 'can take 1 more failure' %s $D",
		"put":             "exits 0 %s $D\nstdout '^OK$'",
	})
}

func TestSimManual(t *testing.T) { runManual(t, "simulator.md", simOutcomes) }

func TestEveryCommandHasASection(t *testing.T) {
	manual, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	for commands := NewRoot().Commands(); len(commands) > 0; commands = commands[1:] {
		cmd := commands[0]
		commands = append(commands, cmd.Commands()...)
		if name := strings.TrimPrefix(cmd.CommandPath(), "synod "); !cmd.HasSubCommands() && !strings.Contains(string(manual), "\n### "+name+"\n") {
			t.Errorf("the reference leaves out %s", name)
		}
	}
}

// runManual runs the examples of one page, in order, as one script.
func runManual(t *testing.T, page string, outcomes map[string]string) {
	t.Helper()
	manual, err := os.ReadFile("../../docs/" + page)
	if err != nil {
		t.Fatal(err)
	}
	script := "env E=--endpoints=$A0 D=--dial-timeout=1m\n"
	joined := strings.ReplaceAll(string(manual), "\\\n", "")
	examples := regexp.MustCompile("(?m)(?:^|go run \\./cmd/)synod ([^`\n]*)").FindAllStringSubmatch(joined, -1)
	ran := 0
	for _, match := range examples {
		example := match[1]
		if outcome := outcomeOf(example, outcomes); outcome != "" {
			args := regexp.MustCompile(` [<>#] .*`).ReplaceAllString(example, "")
			script += fmt.Sprintf(outcome, freePorts.Replace(args)) + "\n"
			ran++
		} else {
			t.Errorf("the example %q has no outcome to check", example)
		}
	}
	if ran != len(outcomes) {
		t.Fatalf("found %d examples for %d outcomes", ran, len(outcomes))
	}
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/manual.txtar", []byte(script), 0o600); err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, scriptsIn(dir))
}
