package main

import (
	"fmt"
	"strings"
	"time"
)

func (s *stage) writeCrew(config string) {
	s.write("repo/.crew/prompt.md", "Do the task.\n")
	s.write("repo/.crew/crew.yaml", config)
	s.do("caucus", "trust")
}

func timeCrew(s *stage, size int) []float64 {
	config := "agents:\n"
	for i := range size {
		config += fmt.Sprintf("- {name: A%d, prompt: prompt.md, command: [echo, worked], interval: 600}\n", i)
	}
	s.writeCrew(config)
	s.do("caucus", "crew", "start")
	s.rest()
	return []float64{s.timeCommand("crew", "status")}
}

func timeAudit(s *stage, size int) []float64 {
	ledger := make([]string, size)
	for i, t := 0, newText(s.seed); i < size; i++ {
		ledger[i] = fmt.Sprintf(`{"id": %d, "status": "pending", "context": %q}`, i, t.words(80))
	}
	s.write("repo/.crew/state/audit-results.json", "["+strings.Join(ledger, ",\n")+"]")
	s.writeCrew(`{audit: {}, agents: [{name: A, prompt: prompt.md, count: 4, command: [sh, -c, "exec sleep 600"]}]}`)
	s.do("caucus", "crew", "start")
	s.rest()
	return []float64{s.timeCommand("crew", "status"), sample(5, func() time.Duration {
		tty := s.newTerminal()
		defer tty.press("q")
		return tty.start(s.command("caucus", "crew", "monitor"), tty.shows("Audit "))
	})}
}

func timeMesh(s *stage, size int) []float64 {
	s.write(".crewmate/echo/agent-card.json", `{"cliCommand": ["echo", "{prompt}"]}`)
	s.do("caucus", "mesh", "send", "echo", "hello")
	for i := range size - 1 {
		s.write(fmt.Sprintf(".crewmate/echo/outbox/%036d.result.json", i), "")
		s.write(fmt.Sprintf(".crewmate/echo/processed/%036d.task.json", i), "")
	}
	if status := s.do("caucus", "mesh", "status"); !strings.Contains(status, fmt.Sprint(size)) {
		failf("the status does not count %d tasks:\n%s", size, status)
	}
	return []float64{s.timeCommand("mesh", "status")}
}
