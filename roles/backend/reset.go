package backend

import (
	"regexp"
	"strings"
	"time"
)

// ResetTime finds when a limit ends in a CLI's message, which gives it only as prose.
// A time of day is rounded up, since it is shown to the minute.
func ResetTime(message string, now time.Time) (time.Time, bool) {
	const lead = `(?i)(?:resets?|try again|retry|continuing automatically)`
	if match := regexp.MustCompile(lead + ` (?:in|after) ((?:[\d.]+ ?[dhms][a-z]*,? ?(?:and )?)+)`).FindStringSubmatch(message); match != nil {
		at := now
		for _, part := range regexp.MustCompile(`([\d.]+) ?(ms|[dhms])`).FindAllStringSubmatch(strings.ToLower(match[1]), -1) {
			span, _ := time.ParseDuration(part[1] + strings.Replace(part[2], "d", "h", 1))
			if part[2] == "d" {
				span *= 24
			}
			at = at.Add(span)
		}
		return at, true
	}
	match := regexp.MustCompile(lead + `(?: at| on)? (?:([a-z]{3})[a-z]* (\d+)(?:st|nd|rd|th)?,? (?:\d{4} )?(?:at )?)?(\d{1,2})(:\d\d)? ?([ap]m)(?: \(([\w/+-]+)\))?`).FindStringSubmatch(message)
	if match == nil {
		return time.Time{}, false
	}
	month, day, hour, minute, half, zone := match[1], match[2], match[3], match[4], match[5], match[6]
	if place, err := time.LoadLocation(zone); zone != "" && err == nil {
		now = now.In(place)
	}
	if minute == "" {
		minute = ":00"
	}
	date := now.Format("Jan 2")
	if month != "" {
		date = month + " " + day
	}
	at, err := time.ParseInLocation("2006 Jan 2 3:04pm", now.Format("2006 ")+date+" "+hour+minute+strings.ToLower(half), now.Location())
	if at = at.Add(time.Minute); at.Before(now) && month == "" {
		at = at.AddDate(0, 0, 1)
	} else if at.Before(now) {
		at = at.AddDate(1, 0, 0)
	}
	return at, err == nil
}
