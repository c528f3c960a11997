package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"

	xterm "golang.org/x/term"
)

func hasTerminal() bool {
	return xterm.IsTerminal(int(os.Stdin.Fd())) && xterm.IsTerminal(int(os.Stdout.Fd()))
}

// ask returns the user's answer in lower case, or "q" at the end of input.
func ask(question string) string {
	fmt.Fprint(os.Stderr, question)
	answer, err := bufio.NewReader(os.Stdin).ReadString('\n')
	if err != nil {
		return "q"
	}
	return strings.ToLower(strings.TrimSpace(answer))
}

// confirmed asks for a yes or a no, which a script may give on standard input.
func confirmed(question string) bool {
	answer := ask(question + " [y/N] ")
	if !hasTerminal() {
		fmt.Fprintln(os.Stderr)
	}
	return answer == "y" || answer == "yes"
}
