steps:
  - id: build

# does-nothing.yaml:2: step 'build' does nothing. Give it one of run, task, await and loop.
