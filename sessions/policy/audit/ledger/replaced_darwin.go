package ledger

import (
	"os"

	"golang.org/x/sys/unix"
)

func exchange(a, b string) error { return unix.RenamexNp(a, b, unix.RENAME_SWAP) }

// openForWriting is never known, since macOS has no leases for ordinary programs.
func openForWriting(*os.File) (open, known bool) { return false, false }
