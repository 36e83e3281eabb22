package topology

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// comma is the name of no node, since a file may not contain its control character.
const comma = "<\x01>"

// A dotScanner makes one pass over a file before gonum's parser sees it. It refuses
// what would make that parser recurse too far, and the mistakes for which it gives
// no line. It also rewrites, on the same lines, what Graphviz takes and it does not:
//
//	"a" + "b"   becomes "ab"
//	a, b        becomes a -- comma -- b, which dotReader.ends takes apart again
//	a comment   becomes white space, even if it ends the file
type dotScanner struct {
	text string
	at   int
	out  []byte

	directed, closed bool
	inAttrs          bool
	braces           []int // where each open one is
	joins, tokens    int
	recent           [2]string // the last token, and the one before it
}

func prepareDOT(text string) ([]byte, error) {
	if at := strings.IndexByte(text, comma[1]); at >= 0 {
		return nil, errorAt(text, at, errors.New("unexpected control character"))
	}
	s := dotScanner{text: text, out: make([]byte, 0, len(text))}
	for {
		if err := s.skipSpace(); err != nil {
			return nil, errorAt(text, s.at, err)
		}
		if s.at == len(text) {
			return s.out, s.end()
		}
		start := s.at
		if err := s.token(); err != nil {
			return nil, errorAt(text, start, err)
		}
	}
}

func (s *dotScanner) end() error {
	switch {
	case len(s.braces) > 0:
		return errorAt(s.text, s.braces[len(s.braces)-1], errors.New(`this "{" is never closed`))
	case s.recent[0] == "":
		return errors.New("the file holds no graph")
	}
	return nil
}

// skipSpace passes white space and comments, and keeps their line breaks.
func (s *dotScanner) skipSpace() error {
	for s.at < len(s.text) {
		var skipped string
		switch rest := s.text[s.at:]; {
		case rest[0] == ' ' || rest[0] == '\t' || rest[0] == '\n':
			skipped = rest[:1]
		case strings.HasPrefix(rest, "\u00a0"): // which pasting from a web page leaves
			skipped = "\u00a0"
		case rest[0] == '#' || strings.HasPrefix(rest, "//"):
			skipped, _, _ = strings.Cut(rest, "\n")
		case strings.HasPrefix(rest, "/*"):
			end := strings.Index(rest[2:], "*/")
			if end < 0 {
				return errors.New("this comment is never closed")
			}
			skipped = rest[:end+len("/**/")]
		default:
			return nil
		}
		s.at += len(skipped)
		s.out = append(append(s.out, ' '), lineBreaks(skipped)...)
	}
	return nil
}

func lineBreaks(s string) string { return strings.Repeat("\n", strings.Count(s, "\n")) }

func (s *dotScanner) token() error {
	if s.closed {
		return errors.New("text follows the end of the graph; a file holds one graph")
	}
	token, err := s.cut()
	if err != nil {
		return err
	}
	rewritten := token
	if token == "," && !s.inAttrs && isID(s.recent[0]) && s.recent[1] != "=" {
		rewritten = " -- " + comma + " -- "
		s.joins++
	}
	s.out = append(s.out, rewritten...)
	s.recent = [2]string{token, s.recent[0]}
	s.tokens++
	return s.check(token)
}

func (s *dotScanner) check(token string) error {
	switch {
	case len(s.braces) == 0 && strings.EqualFold(token, "digraph"):
		s.directed = true
	case len(s.braces) == 0 && token == "[" && s.recent[1] == "graph":
		return errors.New("this looks like GML, whose files must have names that end in .gml")
	case token == "[" || token == "]":
		s.inAttrs = token == "["
	case token == "{":
		s.braces = append(s.braces, s.at-1)
	case token == "}" && len(s.braces) > 0:
		s.braces = s.braces[:len(s.braces)-1]
		s.closed = len(s.braces) == 0
	case len(s.braces) == 0: // the parser says what is wrong here
	case token == "->" && !s.directed:
		return errors.New(`a graph's edges are written "--"; "->" needs a digraph`)
	case token == "--" && s.directed:
		return errors.New(`a digraph's edges are written "->"; "--" needs a graph`)
	case token == "--" || token == "->":
		s.joins++
	}
	switch {
	case len(s.braces) > maxNesting:
		return errNesting
	case s.joins > maxLinks:
		return errLinks
	case s.tokens > maxTokens:
		return errTokens
	}
	return nil
}

// cut returns the next token, and moves past it.
func (s *dotScanner) cut() (string, error) {
	rest, n := s.text[s.at:], 1
	switch {
	case rest[0] == '"':
		return s.cutStrings()
	case rest[0] == '<':
		if n = htmlLength(rest); n < 0 {
			return "", errors.New(`this "<" is never closed`)
		}
	case strings.HasPrefix(rest, "--") || strings.HasPrefix(rest, "->"):
		n = 2
	case isWordByte(rest[0]) || rest[0] == '-':
		for n < len(rest) && isWordByte(rest[n]) && !strings.HasPrefix(rest[n:], "\u00a0") {
			n++
		}
		if err := checkWord(rest[:n], rest[n:]); err != nil {
			return "", err
		}
	}
	s.at += n
	return rest[:n], nil
}

// cutStrings returns a quoted string, with any others that "+" joins to it.
func (s *dotScanner) cutStrings() (string, error) {
	joined, before := []byte{'"'}, len(s.out)
	for {
		n := quotedLength(s.text[s.at:])
		if n < 0 {
			return "", errors.New("this string is never closed")
		}
		joined = append(joined, s.text[s.at+1:s.at+n-1]...)
		s.at += n
		if s.skipSpace() != nil || !strings.HasPrefix(s.text[s.at:], "+") {
			break // the caller meets the same error
		}
		s.at++
		if s.skipSpace() != nil || !strings.HasPrefix(s.text[s.at:], `"`) {
			return "", errors.New(`"+" must be followed by a quoted string`)
		}
	}
	space := string(s.out[before:])
	s.out = s.out[:before]
	return string(joined) + `"` + space, nil
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordByte(c byte) bool {
	return c == '_' || c == '.' || isDigit(c) || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c >= utf8.RuneSelf
}

func isID(token string) bool {
	return token != "" && (token[0] == '"' || token[0] == '<' || isWordByte(token[len(token)-1]))
}

// checkWord refuses a bare word that DOT would read as several, such as 10.0.0.1, 2b
// or node-1. Graphviz draws the pieces, but a network would silently gain nodes.
func checkWord(word, rest string) error {
	if strings.ContainsAny(word, "“”„") {
		return fmt.Errorf(`%.40s has typographic quotes; use plain ones (")`, word)
	}
	whole := !strings.Contains(word, ".")
	if isDigit(word[0]) || word[0] == '.' || word[0] == '-' {
		whole = strings.Trim(word[1:], "0123456789.") == "" && strings.Count(word, ".") <= 1
	}
	if len(rest) > 1 && rest[0] == '-' && isWordByte(rest[1]) {
		whole, word = false, word+"-..."
	}
	if !whole {
		return fmt.Errorf("%.40s must be in double quotes", word)
	}
	return nil
}

// quotedLength returns the length of the quoted string that begins s, or -1.
func quotedLength(s string) int {
	for i := 1; i < len(s); i++ {
		switch s[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return -1
}

// htmlLength returns the length of the string in angle brackets that begins s, or -1.
func htmlLength(s string) int {
	depth := 0
	for i := range len(s) {
		switch s[i] {
		case '<':
			depth++
		case '>':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}

// unquote returns what an ID stands for. The only escape in DOT is that of the quote.
func unquote(id string) string {
	switch id[0] {
	case '"':
		return strings.ReplaceAll(id[1:len(id)-1], `\"`, `"`)
	case '<':
		return id[1 : len(id)-1]
	}
	return id
}
