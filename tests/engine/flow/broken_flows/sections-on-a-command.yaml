steps:
  - id: build
    run: make
    sections: [Cause]

# sections-on-a-command.yaml:4: 'sections' does not apply to a step of kind 'run'. Remove it.
