package audit

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/google/renameio/v2"

	"caucus/sessions/policy/audit/ledger"
)

func writeReport(s Summary, rows []ledger.Row) error {
	if err := os.MkdirAll(filepath.Dir(s.Report), 0o700); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(s.Report, renameio.WithPermissions(0o600))
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	render(out, s, rows)
	if err = out.Flush(); err == nil {
		err = file.CloseAtomicallyReplace()
	}
	return errors.Join(err, file.Cleanup())
}

func render(out io.Writer, s Summary, rows []ledger.Row) {
	fmt.Fprintf(out, "# Audit report\n\n%s\n\n", asText(s.Message))
	if s.Unreviewed {
		fmt.Fprint(out, "There was no reviewer, so these findings are unreviewed.\n\n")
	}
	verdicts := map[Verdict]int{}
	for _, row := range rows {
		if row.Status == ledger.Audited || row.Status == ledger.Reviewed {
			verdict, _ := splitVerdict(row.Field("verdict"), []Verdict{Pass, Fail, Uncertain}) // a person may have written it
			verdicts[verdict]++
		}
	}
	fmt.Fprintf(out, "- %d rows: %s\n- Findings: %d PASS, %d FAIL, %d UNCERTAIN\n", s.Total, s.Tally(), verdicts[Pass], verdicts[Fail], verdicts[Uncertain])
	if verdicts[""] > 0 {
		fmt.Fprintf(out, "- Finished with none of those verdicts: %d\n", verdicts[""])
	}
	fmt.Fprint(out, "\n| id | status | verdict | reviewer_verdict | notes | error | evidence |\n|---|---|---|---|---|---|---|\n")
	for _, row := range rows {
		fmt.Fprintf(out, "| %s | %s |", asText(row.ID), row.Status)
		for _, field := range []string{"verdict", "reviewer_verdict", "notes", "diagnostics", "evidence"} {
			fmt.Fprintf(out, " %s |", asText(row.Field(field)))
		}
		fmt.Fprintln(out)
	}
}

// asText keeps text in its table cell, and from being read as Markdown, HTML or a terminal's sequences.
func asText(text string) string {
	var safe strings.Builder
	inWord := false
	for _, r := range text {
		switch {
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r), unicode.IsSpace(r):
			safe.WriteByte(' ')
		case r == '<':
			safe.WriteString("&lt;")
		case r == '>':
			safe.WriteString("&gt;")
		case r == '&':
			safe.WriteString("&amp;")
		case strings.ContainsRune("\\`*[]|~$", r), r == '_' && !inWord: // one that follows a letter cannot open emphasis
			safe.WriteString(`\` + string(r))
		default:
			safe.WriteRune(r)
		}
		inWord = unicode.IsLetter(r) || unicode.IsDigit(r)
	}
	return safe.String()
}
