package term

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

const (
	maxTitle   = 1 << 10
	maxMessage = 16 << 10
	// The limits on links are those that the OSC 8 proposal cites from VTE.
	maxLinkURL = 2083
	maxLinkID  = 250
)

// osc handles an operating system command. An answer ends the way its query did.
func (t *Terminal) osc(data []byte, terminator byte) {
	end := "\x1b\\"
	if terminator == bel {
		end = "\a"
	}
	command, arg, _ := bytes.Cut(data, []byte{';'})
	switch string(command) {
	case "0", "2":
		if string(arg) != t.title {
			t.setTitle(printable(string(arg), maxTitle))
		}
	case "4":
		t.reportPalette(string(arg), end)
	case "8":
		t.screen.setLink(parseLink(arg))
	case "10", "11", "12":
		t.reportColors(int(command[1]-'0'), string(arg), end)
	case "52":
		_, encoded, _ := bytes.Cut(arg, []byte{';'})
		// A read is "?", which does not decode and so is never answered.
		if text, err := base64.StdEncoding.AppendDecode(nil, encoded); err == nil && len(text) > 0 {
			t.emit(EventClipboard, string(text))
		}
	case "9", "99", "777":
		if text := printable(notification(string(command), string(arg)), maxMessage); text != "" {
			t.emit(EventNotification, text)
		}
	case "7501":
		if string(arg) == "?" {
			t.answer("\x1b]7501;?\x1b\\")
		} else {
			t.emit(EventStatus, printable(string(arg), maxMessage))
		}
	}
}

func (t *Terminal) setTitle(title string) {
	if title != t.title {
		t.title = title
		t.emit(EventTitle, title)
	}
}

// printable cuts text to limit bytes and drops control characters and invalid UTF-8.
func printable(text string, limit int) string {
	if len(text) > limit {
		text = strings.Clone(text[:limit])
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return -1
		}
		return r
	}, strings.ToValidUTF8(text, ""))
}

// notification returns the message in OSC 9, 99 or 777, which also have uses that carry none.
func notification(command, arg string) string {
	head, rest, _ := strings.Cut(arg, ";")
	switch command {
	case "9":
		if _, err := strconv.Atoi(head); err != nil { // a number selects progress and the like
			return arg
		}
	case "777":
		if title, body, _ := strings.Cut(rest, ";"); head == "notify" {
			if title != "" && body != "" {
				return title + ": " + body
			}
			return title + body
		}
	case "99":
		if part := option(head, "p"); part != "" && part != "title" && part != "body" {
			return ""
		}
		if option(head, "e") == "1" {
			text, _ := base64.StdEncoding.DecodeString(rest) // what decodes is shown
			return string(text)
		}
		return rest
	}
	return ""
}

// option finds a key in "key=value:key=value".
func option(options, key string) string {
	for pair := range strings.SplitSeq(options, ":") {
		if name, value, _ := strings.Cut(pair, "="); name == key {
			return value
		}
	}
	return ""
}

func parseLink(arg []byte) Link {
	options, url, _ := bytes.Cut(arg, []byte{';'})
	if len(url) == 0 || len(url) > maxLinkURL {
		return Link{}
	}
	link := Link{ID: escapeNonASCII(option(string(options), "id")), URL: escapeNonASCII(string(url))}
	if len(link.ID) > maxLinkID {
		link.ID = ""
	}
	return link
}

// escapeNonASCII percent-encodes what an outer terminal might take for a C1 control.
func escapeNonASCII(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		return text
	}
	var out []byte
	for _, b := range []byte(text) {
		if b > unicode.MaxASCII {
			out = fmt.Appendf(out, "%%%02X", b)
		} else {
			out = append(out, b)
		}
	}
	return string(out)
}

// reportColors answers OSC 10, 11 and 12. Each argument stands for the next colour in that order.
func (t *Terminal) reportColors(first int, args, end string) {
	colors := []Color{t.host.Foreground, t.host.Background, cmp.Or(t.host.Cursor, t.host.Foreground)}[first:]
	for i, arg := range strings.SplitN(args, ";", len(colors)) {
		if arg == "?" && colors[i] != 0 {
			t.answer("\x1b]%d;%s%s", 10+first+i, colors[i].xParseColor(), end)
		}
	}
}

func (t *Terminal) reportPalette(args, end string) {
	const entries = 256
	for pairs := strings.SplitN(args, ";", 2*entries); len(pairs) >= 2; pairs = pairs[2:] {
		if index, err := strconv.ParseUint(pairs[0], 10, 8); err == nil && pairs[1] == "?" {
			t.answer("\x1b]4;%d;%s%s", index, t.host.palette(uint8(index)).xParseColor(), end)
		}
	}
}

func (c Color) xParseColor() string {
	r, g, b, _ := c.RGB()
	return fmt.Sprintf("rgb:%02[1]x%02[1]x/%02[2]x%02[2]x/%02[3]x%02[3]x", r, g, b)
}
