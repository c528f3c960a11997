package backend

// SignalKind is what a hook says about a panel.
type SignalKind int

// The kinds of signal.
const (
	SignalNone      SignalKind = iota // nothing but the other fields, such as Usage
	SignalReady                       // the CLI takes prompts
	SignalCleared                     // the conversation was dropped
	SignalPrompt                      // a turn began, or a prompt joined it; Text is the prompt
	SignalStop                        // the turn ended; Text is its last message
	SignalPause                       // the agent answered with Text, but its background tasks run on
	SignalInterrupt                   // the turn was cut off
	SignalFailure                     // the turn ended in Failure
	SignalAsk                         // the turn waits on Request
	SignalAnswered                    // it waits no longer
)

// Signal is one decoded hook.
type Signal struct {
	Kind         SignalKind
	Conversation string
	Transcript   string
	Text         string
	Failure      Failure
	Request      *Request
	Usage        Usage
}

// FailureClass is why a turn failed.
type FailureClass string

// The classes of failure.
const (
	FailureLimit FailureClass = "limit" // a rate limit, a usage limit or an empty quota
	FailureAuth  FailureClass = "auth"
	FailureOther FailureClass = "error"
)

// Failure is a turn that the CLI gave up on.
type Failure struct {
	Class   FailureClass
	Message string
}

// Ask is the kind of choice that a CLI puts to its user.
type Ask string

// The kinds of choice. AskPermission is the human's to answer; main may answer the others.
const (
	AskPermission Ask = "permission"
	AskQuestion   Ask = "question"
	AskPlan       Ask = "plan"
	AskLogin      Ask = "login"
)

// Request is a choice that a hook described. One of Keys, Call and Reply answers it, the first that is set.
type Request struct {
	Ask       Ask
	Text      string     // what wants approval
	Questions []Question // for AskQuestion
	// Grants name what approval would allow. A request whose grants the role all has is approved unasked.
	Grants []string

	// Keys answers the menu once it is on screen. The hook must return first.
	Keys func(Decision) string
	// Call answers by other means, and may block.
	Call func(Decision) error
	// Reply is the hook's output. Without Keys and Call, the hook waits for it while the CLI shows its own menu.
	Reply func(Decision) []byte
}

// Question is one of an agent's questions to its user.
type Question struct {
	Text     string
	Options  []Option
	Multiple bool
}

// Option is one answer on offer.
type Option struct {
	Label       string `json:"label"`
	Description string `json:"description"`
}

// Decision answers a Request.
type Decision struct {
	Allow   bool
	Message string   // for the agent, with a refusal
	Answers []string // one for each question
}
