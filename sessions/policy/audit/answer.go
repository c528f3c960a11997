package audit

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"caucus/sessions/plain"
)

// Verdict is what an agent concluded about a row.
type Verdict string

// The verdicts. An auditor gives one of the first four, and a reviewer Agree, Disagree or Uncertain.
const (
	Pass      Verdict = "PASS"
	Fail      Verdict = "FAIL"
	Uncertain Verdict = "UNCERTAIN"
	Skip      Verdict = "SKIP"
	Agree     Verdict = "AGREE"
	Disagree  Verdict = "DISAGREE"
)

// What is kept of an answer.
const (
	maxText     = 4000 // bytes of a field
	maxEvidence = 100  // lines
)

// answer is what the engine reads from an agent's last message.
type answer struct {
	verdict  Verdict // of the last line that gives one; "" if none does
	evidence []string
	notes    string // the lines labelled as such and what follows the verdict, or else the unlabelled text
}

// readAnswer looks for the verdict on lines labelled with key.
func readAnswer(text, key string, allowed ...Verdict) (a answer) {
	var notes, prose []string
	var reason string
	listing := false // the lines after a bare "EVIDENCE:" are its items
	for line := range strings.Lines(strings.ToValidUTF8(ansi.Strip(text), "")) {
		line = strings.TrimSpace(line)
		label, value := splitLabel(line)
		switch label {
		case key:
			if verdict, rest := splitVerdict(value, allowed); verdict != "" {
				a.verdict, reason = verdict, rest
			}
		case "EVIDENCE":
			if value != "" {
				a.evidence = append(a.evidence, value)
			}
		case "NOTES", "REVIEWER_NOTES", "REASON":
			notes = append(notes, value)
		case "ROW_ID", "AUDIT_ROW_COMPLETE", "REVIEW_ROW_COMPLETE", "AUDITOR_VERDICT": // older prompts ask for these
		default:
			if item := strings.TrimLeft(line, "-*• "); !listing || strings.HasPrefix(line, "```") {
				prose = append(prose, line)
			} else if item != "" {
				a.evidence = append(a.evidence, item)
			}
			listing = listing && (line != "" || len(a.evidence) == 0)
			continue
		}
		listing = label == "EVIDENCE" && value == ""
	}
	join := func(lines []string) string { return strings.TrimSpace(strings.Join(lines, "\n")) }
	a.notes = clip(cmp.Or(join(append([]string{reason}, notes...)), join(prose)))
	a.evidence = a.evidence[:min(len(a.evidence), maxEvidence)]
	return a
}

// splitLabel reads "LABEL: value" through the Markdown in which models dress it.
func splitLabel(line string) (label, value string) {
	label, value, found := strings.Cut(line, ":")
	if !found {
		return "", ""
	}
	label = strings.ReplaceAll(strings.ToUpper(strings.Trim(label, "*_`#- \t")), " ", "_")
	return label, strings.Trim(value, "* \t")
}

// splitVerdict reads a verdict and what follows it. A list of choices, as a prompt has, is no verdict.
func splitVerdict(value string, allowed []Verdict) (Verdict, string) {
	firstWord := func(text string) (Verdict, string) {
		rest := strings.TrimLeftFunc(text, unicode.IsLetter)
		return Verdict(strings.ToUpper(text[:len(text)-len(rest)])), rest
	}
	verdict, rest := firstWord(strings.TrimLeft(value, "*_`\" "))
	next, _ := firstWord(strings.TrimPrefix(strings.TrimLeft(rest, "*_`\" |/,"), "or "))
	if !slices.Contains(allowed, verdict) || slices.Contains(allowed, next) {
		return "", ""
	}
	return verdict, strings.TrimLeft(rest, "*_`\" \t:;,.-–—")
}

// clip keeps the end of a long text, where conclusions and errors are.
func clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	return "…" + plain.Tail(text, maxText)
}
