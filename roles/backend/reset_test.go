package backend

import (
	"testing"
	"time"
)

func TestResetTime(t *testing.T) {
	now := time.Date(2027, time.December, 30, 10, 0, 0, 0, time.UTC)
	for message, want := range map[string]string{
		"You've hit your 5-hour limit · resets 11:07am (UTC)":            "2027-12-30 11:08:00",
		"You've hit your weekly limit · resets Jan 2, 9am (Asia/Tokyo)":  "2028-01-02 00:01:00",
		"You’ve hit your usage limit. Upgrade, or try again at 9:12 AM.": "2027-12-31 09:13:00",
		"try again at Dec 31st, 2027 3:45 PM.":                           "2027-12-31 15:46:00",
		"limit resets 9:58am":                                            "2027-12-30 09:59:00",
		"Usage limit reached. Access resets at 14:30.":                   "2027-12-30 14:31:00",
		"try again in 4 days 2 hours 1 minute":                           "2028-01-03 12:01:00",
		"Your quota will reset after 1h2m3s.":                            "2027-12-30 11:02:03",
		"Please retry in 20.5s":                                          "2027-12-30 10:00:20",
		"resets in 10 seconds":                                           "2027-12-30 10:00:10",
		"try again in 2 months":                                          "",
		"resets at noon":                                                 "",
		"resets 3 times a day":                                           "",
		"resets 27:00":                                                   "",
	} {
		got := ""
		if at, ok := ResetTime(message, now); ok {
			got = at.UTC().Format(time.DateTime)
		} else if !at.IsZero() {
			t.Errorf("%q gave a time, and said that it had none", message)
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", message, got, want)
		}
	}
}
