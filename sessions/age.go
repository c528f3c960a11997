package sessions

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ParseAge reads how old something must be to be cleared away.
func ParseAge(text string) (time.Duration, error) {
	age, err := time.ParseDuration(strings.ToLower(text))
	if number, inDays := strings.CutSuffix(strings.ToLower(text), "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		age = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || age < 0 {
		return 0, fmt.Errorf("%q is not an age; use one such as 30m, 12h or 7d", text)
	}
	return age, nil
}
