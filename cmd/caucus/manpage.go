//go:build manpage

package main

import (
	"fmt"
	"os"

	mango "github.com/muesli/mango-cobra"
	"github.com/muesli/roff"
)

// With this tag the program prints its man page and nothing else, which keeps the generator out of the real binary.
func init() {
	page, err := mango.NewManPage(1, rootCommand())
	if err != nil {
		panic(err)
	}
	fmt.Println(page.WithSection("See also", "The manual, in /usr/share/doc/caucus or the docs folder of the archive.").Build(roff.NewDocument()))
	os.Exit(0)
}
