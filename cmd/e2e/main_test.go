// Package e2e tests the caucus binary from outside, in the worlds of package rig.
// Tests named TestReal drive real agent CLIs and run under .ci/test-agents.
package e2e

import (
	"testing"

	"caucus/cmd/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
