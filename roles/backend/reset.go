package backend

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const resetLead = `(?i)(?:resets?|try again|retry|continuing automatically)`

// ResetTime finds when a limit ends in a CLI's message, which gives it only as prose.
func ResetTime(message string, now time.Time) (time.Time, bool) {
	if wait := resetWait(message); wait > 0 {
		return now.Add(wait), true
	}
	return resetClock(message, now)
}

// resetWait reads "in 2 hours 5 minutes" or "after 1h2m3s".
func resetWait(message string) (wait time.Duration) {
	phrase := regexp.MustCompile(resetLead + ` (?:in|after) ((?:[\d.]+ ?[a-z]+,? ?(?:and )?)+)`).FindStringSubmatch(strings.ToLower(message))
	if phrase == nil {
		return 0
	}
	units := map[time.Duration]string{
		24 * time.Hour: " d day days ", time.Hour: " h hr hrs hour hours ", time.Minute: " m min mins minute minutes ",
		time.Second: " s sec secs second seconds ", time.Millisecond: " ms ",
	}
	for _, part := range regexp.MustCompile(`([\d.]+) ?([a-z]+)`).FindAllStringSubmatch(phrase[1], -1) {
		count, _ := strconv.ParseFloat(part[1], 64) // what is no number adds nothing
		for unit, spellings := range units {
			if strings.Contains(spellings, " "+part[2]+" ") {
				wait += time.Duration(count * float64(unit))
			}
		}
	}
	return wait
}

// resetClock reads a time of day, with or without a date and a zone. It rounds up, since the time is shown to the minute.
func resetClock(message string, now time.Time) (time.Time, bool) {
	const justPassed = 10 * time.Minute // such a time means today, not tomorrow
	match := regexp.MustCompile(resetLead + `(?: at| on)? (?:([a-z]{3})[a-z]* (\d+)(?:st|nd|rd|th)?,? (?:\d{4} )?(?:at )?)?(\d{1,2})(:\d\d)? ?([ap]m)?(?: ?\(([\w/+-]+)\))?`).FindStringSubmatch(message)
	if match == nil || match[4]+match[5] == "" {
		return time.Time{}, false
	}
	month, day, hour, minute, half, zone := match[1], match[2], match[3], cmp.Or(match[4], ":00"), strings.ToLower(match[5]), match[6]
	if place, err := time.LoadLocation(zone); zone != "" && err == nil {
		now = now.In(place)
	}
	date, layout := now.Format("Jan 2"), "15:04"
	if month != "" {
		date = month + " " + day
	}
	if half != "" {
		layout = "3:04pm"
	}
	at, err := time.ParseInLocation("2006 Jan 2 "+layout, now.Format("2006 ")+date+" "+hour+minute+half, now.Location())
	switch at = at.Add(time.Minute); {
	case err != nil:
		return time.Time{}, false
	case now.Sub(at) < justPassed:
		return at, true
	case month == "":
		return at.AddDate(0, 0, 1), true
	}
	return at.AddDate(1, 0, 0), true
}
