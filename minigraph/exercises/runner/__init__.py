"""Run a grader on an answer: `judge` in this process, and `pool` in `worker` processes."""
