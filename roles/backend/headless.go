package backend

// Headless is a Backend that can also take one prompt with no terminal.
type Headless interface {
	// Batch returns what runs the CLI once. Nothing can ask the user, so what launch.Access does not approve is denied.
	// Unless the CLI takes the prompt in its arguments, it reads promptFile on standard input.
	Batch(launch Launch, promptFile string) (Command, Reader, error)
}

// Reader follows one headless run.
type Reader interface {
	// Read takes a piece of standard output, and returns what a person watching should see of it.
	Read(output []byte) (shown []byte)
	// End says what came of the run, given its exit code and the end of its standard error.
	End(code int, errors string) Report
}

// Report is what came of a headless run.
type Report struct {
	Text         string   // the answer
	Failure      *Failure // nil if it succeeded
	Usage        Usage    // of this run alone
	Conversation string   // by which a Batch can resume it; "" if the CLI cannot
	Acted        bool     // an edit, or a command that does more than look, went through
	Edited       []string // the files that the CLI says it changed
	Denials      []string // what was refused, each as the auto_approve rule that would allow it, or as SandboxDenial
}

// SandboxDenial stands for what a sandbox refused. No rule allows that; this setting does.
const SandboxDenial = "permission_mode: " + string(ModeBypass)

// Batchers lists the vendors' CLIs that can run headless.
func Batchers() []Backend { return append(Agents(), codexLegacy{}, aider{}, kimi{}) }

// batchOnly fills in the terminal side of a CLI whose Profile says HeadlessOnly.
type batchOnly struct{ plain }

func (batchOnly) Mapping(Access) string { return "it runs only headless" }

// ImpatientTries is how many rate-limited requests in a row an impatient launch puts up with.
const ImpatientTries = 3
