package keys

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	uv "github.com/charmbracelet/ultraviolet"

	"caucus/term"
)

// recorder notes events, and what a panel in the given modes would get.
type recorder struct {
	modes  term.Modes
	events []string
	panel  []byte
	paste  []byte
}

func (r *recorder) Key(k Key) {
	r.events, r.panel = append(r.events, k.String()), k.Append(r.panel, r.modes)
}

func (r *recorder) Paste(text []byte, _, last bool) {
	if r.paste = append(r.paste, text...); last {
		r.events, r.paste = append(r.events, "paste "+string(r.paste)), nil
	}
}

func (r *recorder) Mouse(m Mouse) {
	r.events, r.panel = append(r.events, "mouse"), m.Append(r.panel, r.modes)
}

func (r *recorder) Focus(focused bool) { r.events = append(r.events, fmt.Sprint("focus ", focused)) }
func (r *recorder) Reply(uv.Event)     { r.events = append(r.events, "reply") }

// decode feeds reads that each, but for the last, filled the buffer.
func decode(modes term.Modes, reads ...string) *recorder {
	var d Decoder
	r := &recorder{modes: modes}
	for i, read := range reads {
		d.Feed([]byte(read), i < len(reads)-1, r)
	}
	d.Expire(r)
	return r
}

func TestKeysReachAPanelAsItAsksWhateverTheHostSpeaks(t *testing.T) {
	panels := []term.Modes{{}, {KittyFlags: 1}, {ModifyOtherKeys: 2}}
	for _, c := range []struct {
		name  string
		hosts []string
		want  [3]string
	}{
		{"Shift-Enter", []string{"\x1b[13;2u", "\x1b[27;2;13~", "\x1b[13;130u"}, [3]string{"\n", "\x1b[13;2u", "\x1b[27;2;13~"}},
		{"Ctrl-Enter", []string{"\x1b[13;5u", "\x1b[27;5;13~"}, [3]string{"\r", "\x1b[13;5u", "\x1b[27;5;13~"}},
		{"Alt-Enter", []string{"\x1b\r", "\x1b[13;3u", "\x1b[27;3;13~"}, [3]string{"\x1b\r", "\x1b[13;3u", "\x1b[27;3;13~"}},
		{"Enter", []string{"\r", "\x1b[13u", "\x1b[57414u"}, [3]string{"\r", "\r", "\r"}},
		{"a line feed", []string{"\n"}, [3]string{"\n", "\n", "\n"}},
		{"Ctrl-J", []string{"\x1b[106;5u", "\x1b[27;5;106~"}, [3]string{"\n", "\x1b[106;5u", "\x1b[27;5;106~"}},
		{"Shift-Tab", []string{"\x1b[Z", "\x1b[9;2u", "\x1b[27;2;9~"}, [3]string{"\x1b[Z", "\x1b[9;2u", "\x1b[Z"}},
		{"Escape", []string{"\x1b", "\x1b[27u"}, [3]string{"\x1b", "\x1b[27u", "\x1b"}},
		{"Ctrl-C", []string{"\x03", "\x1b[99;5u", "\x1b[27;5;99~"}, [3]string{"\x03", "\x1b[99;5u", "\x1b[27;5;99~"}},
		{"Ctrl-Space", []string{"\x00", "\x1b[32;5u"}, [3]string{"\x00", "\x1b[32;5u", "\x1b[27;5;32~"}},
		{"Alt-Shift-B", []string{"\x1bB", "\x1b[98:66;4u", "\x1b[27;4;66~"}, [3]string{"\x1bB", "\x1b[98;4u", "\x1b[27;4;66~"}},
		{"a capital", []string{"A", "\x1b[27;2;65~", "\x1b[97:65;2u"}, [3]string{"A", "A", "A"}},
		{"Ctrl-Left", []string{"\x1b[1;5D"}, [3]string{"\x1b[1;5D", "\x1b[1;5D", "\x1b[1;5D"}},
		{"Delete", []string{"\x1b[3~", "\x1b[57426u"}, [3]string{"\x1b[3~", "\x1b[3~", "\x1b[3~"}},
		{"F3", []string{"\x1bOR", "\x1b[13~"}, [3]string{"\x1bOR", "\x1b[13~", "\x1bOR"}},
		{"an unknown key", []string{"\x1b[99~"}, [3]string{"\x1b[99~", "\x1b[99~", "\x1b[99~"}},
	} {
		for _, host := range c.hosts {
			for i, modes := range panels {
				if got := string(decode(modes, host).panel); got != c.want[i] {
					t.Errorf("%s as %q in %+v: got %q, want %q", c.name, host, modes, got, c.want[i])
				}
			}
		}
	}
}

func TestOtherModes(t *testing.T) {
	for _, c := range []struct {
		modes      term.Modes
		host, want string
	}{
		{term.Modes{AppCursor: true}, "\x1b[A\x1b[H\x1b[1;2A", "\x1bOA\x1bOH\x1b[1;2A"},
		{term.Modes{}, "\x1bOA\x1b[1~", "\x1b[A\x1b[H"},
		{term.Modes{}, "\x1b[1089::99;5u", "\x03"},
		{term.Modes{}, "\x1b[99;9u", ""},
		{term.Modes{KittyFlags: 5}, "\x1b[1089::99;5u\x1bB", "\x1b[1089::99;5u\x1b[98:66;4u"},
		{term.Modes{KittyFlags: 24}, "aB\r", "\x1b[97;1;97u\x1b[98;2;66u\x1b[13u"},
		{term.Modes{ModifyOtherKeys: 1}, "\x03\x1b[13;2u\x1b[44;5u", "\x03\x1b[27;2;13~\x1b[27;5;44~"},
		{term.Modes{}, "\x1b[<0;5;6M", ""},
		{term.Modes{Mouse: term.MouseClick}, "\x1b[<0;5;6M\x1b[<32;6;6M\x1b[<0;6;6m", "\x1b[M %&\x1b[M#&&"},
		{term.Modes{Mouse: term.MouseDrag, MouseSGR: true}, "\x1b[<32;6;6M\x1b[<35;7;6M\x1b[<65;1;2M", "\x1b[<32;6;6M\x1b[<65;1;2M"},
	} {
		if got := string(decode(c.modes, c.host).panel); got != c.want {
			t.Errorf("%q in %+v: got %q, want %q", c.host, c.modes, got, c.want)
		}
	}
}

func TestEveryLegacyByteReachesALegacyPanelUnchanged(t *testing.T) {
	for b := range 256 {
		for _, input := range []string{string([]byte{byte(b)}), string([]byte{0x1b, byte(b)}), string(rune(b)), "\x1b" + string(rune(b+0x100))} {
			if got := string(decode(term.Modes{}, input).panel); got != input {
				t.Errorf("%q became %q", input, got)
			}
		}
	}
}

func TestEscapeIsNotDelayed(t *testing.T) {
	var d Decoder
	var r recorder
	if d.Feed([]byte("a\x1b"), false, &r); !slices.Equal(r.events, []string{"a", "esc"}) || d.Patience() != 0 {
		t.Errorf("got %q", r.events)
	}
}

func TestAnySplitGivesTheSameEventsAndRepliesAreNeverKeys(t *testing.T) {
	const replies = "\x1b]11;rgb:1e1e/1e1e/1e1e\x1b\\\x1b]4;1;rgb:cd/00/00\a\x1bP>|kitty(0.40)\x1b\\\x1bP0+r4d73\x1b\\\x1b[?69;2$y\x1b[6;20;10t\x1b[?62;52c"
	const input = "é" + replies + "\x1b[200~\x01q\x1b[20\x1b[A界\x1b[201~\x1b[I\x1b[<0;1;1M\x1b[13;2u\x1b]x"
	want := slices.Concat([]string{"é"}, slices.Repeat([]string{"reply"}, 7),
		[]string{"paste \x01q\x1b[20\x1b[A界", "focus true", "mouse", "shift+enter", "alt+]", "x"})
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		var reads []string
		for rest := input; rest != ""; {
			n := min(1+random.IntN(12), len(rest))
			reads, rest = append(reads, rest[:n]), rest[n:]
		}
		if got := decode(term.Modes{}, reads...).events; !slices.Equal(got, want) {
			t.Fatalf("%q:\n got %q\nwant %q", reads, got, want)
		}
	}
}

func TestPasteIsStreamed(t *testing.T) {
	var d Decoder
	var r recorder
	d.Feed([]byte("\x1b[200~"), false, &r)
	chunk := bytes.Repeat([]byte("\x01d\x1b["), 1000)
	for range 100 {
		d.Feed(chunk, false, &r)
	}
	if len(r.events) > 0 || len(r.paste) != 100*len(chunk)-2 || d.Patience() != 0 {
		t.Errorf("%d events, and %d bytes handed over", len(r.events), len(r.paste))
	}
}

func FuzzDecoder(f *testing.F) {
	for _, seed := range []string{
		"a\x1b[13;2u\x1b[27;5;99~\x1bOA", "\x1b[200~x\x1b[201~", "\x1b[<0;1;1M\x1b[M !!", "\x1b]11;rgb:0/0/0\a\x1bP1+r4d73=41\x1b\\",
		"\x1b[97:65:97;2:1;65u\x1b[1;2R\x1b[2$", "\x1b]4" + strings.Repeat("0", 1100),
	} {
		f.Add(seed, uint16(3), uint8(0))
	}
	f.Fuzz(func(t *testing.T, input string, cut uint16, flags uint8) {
		modes := term.Modes{KittyFlags: flags & 0x1f, ModifyOtherKeys: flags >> 5 % 3, Mouse: term.MouseMotion, MouseSGR: flags&1 == 0}
		at := min(int(cut), len(input))
		whole, split := decode(modes, input), decode(modes, input[:at], input[at:])
		if !slices.Equal(whole.events, split.events) || !bytes.Equal(whole.panel, split.panel) {
			t.Errorf("whole: %q\nsplit: %q", whole.events, split.events)
		}
		var d Decoder
		if d.Feed([]byte(input), true, &recorder{}); len(d.held) > maxSequence {
			t.Errorf("%d bytes are held", len(d.held))
		}
	})
}
