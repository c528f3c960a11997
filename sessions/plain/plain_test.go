package plain

import "testing"

func TestCutsKeepWholeCharacters(t *testing.T) {
	for n, want := range []struct{ head, tail string }{{"", ""}, {"", ""}, {"é", "ü"}, {"éa", "aü"}, {"éa", "aü"}, {"éaü", "éaü"}, {"éaü", "éaü"}} {
		if head, tail := Head("éaü", n), Tail("éaü", n); head != want.head || tail != want.tail {
			t.Errorf("%d bytes: got %q and %q, want %q", n, head, tail, want)
		}
	}
}

func TestFirstLineSkipsBlankOnes(t *testing.T) {
	if got := FirstLine("\r\n \n Done. \r\nMore."); got != "Done." {
		t.Errorf("got %q", got)
	}
}
