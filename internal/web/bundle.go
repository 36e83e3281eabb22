package web

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/clock/causal"
)

// A Replay is a page that holds a trace, and all that it takes to show it.
type Replay struct {
	// HTML is the whole page. It works from a file.
	HTML    string
	sources string
}

// NewReplay makes the page of a trace.
func NewReplay(t *causal.Trace) (*Replay, error) {
	data, err := json.Marshal(record(t)) // which escapes "<", so nothing can end the element
	if err != nil {
		return nil, err
	}
	style, script := asset("style.css"), bundle("replay.js")
	sources := fmt.Sprintf("script-src %s; style-src %s", hashOf(script), hashOf(style))
	html := strings.NewReplacer(
		"{{policy}}", policy+"; "+sources, "{{style}}", style, "{{script}}", script, "{{recording}}", string(data),
	).Replace(asset("replay.html"))
	return &Replay{html, sources}, nil
}

func (p *Replay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if protect(w, p.sources); r.URL.Path != "/" {
		http.NotFound(w, r)
		return
	}
	send(w, "replay.html", p.HTML)
}

// hashOf names an inline script or style in a policy. Browsers hash what they have
// parsed, in which a checkout's CRLF has become LF.
func hashOf(content string) string {
	sum := sha256.Sum256([]byte(strings.ReplaceAll(content, "\r\n", "\n")))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// The modules keep to these two forms, and import in no circle.
var (
	importLine = regexp.MustCompile(`(?m)^import (\{[^}]*\}) from "\./([a-z]+\.js)";`)
	exportLine = regexp.MustCompile(`(?m)^export ((?:async )?(?:function|class|const) (\w+))`)
)

// bundle joins a module and those that it needs into one script, since a script in a
// file can import nothing. Each gets a function for its scope.
func bundle(entry string) string {
	var script strings.Builder
	added := map[string]bool{}
	var add func(name string)
	add = func(name string) {
		if added[name] {
			return
		}
		added[name] = true
		source := asset(name)
		for _, match := range importLine.FindAllStringSubmatch(source, -1) {
			add(match[2])
		}
		exports := lists.Map(exportLine.FindAllStringSubmatch(source, -1), func(match []string) string { return match[2] })
		source = exportLine.ReplaceAllString(importLine.ReplaceAllString(source, `const $1 = modules["$2"];`), "$1")
		fmt.Fprintf(&script, "modules[%q] = (() => {\n%s\nreturn { %s };\n})();\n", name, source, strings.Join(exports, ", "))
	}
	add(entry)
	return "const modules = {};\n" + script.String()
}
