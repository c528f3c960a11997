# Each agent is a type (see `caucus crew plugins`), or a mapping with
# type or command, model, env, timeout, max_restarts and fallback, as in crew.yaml.
writer_agent: %s
reviewer_agent: %s

max_iterations: 5

termination:
  stale_threshold: 2     # stop when the plan comes back unchanged this many times running
  conflict_threshold: 3  # stop when one issue is in this many reviews running

prompts:
  plan_writer: prompts/plan_writer.md
  reviewer: prompts/reviewer.md

history:
  enabled: true
