steps:
  - id: build
    run: make
    require: facts.ok

# facts-before-running.yaml:4: 'facts' means nothing here. Use params, steps, round, out, root.
