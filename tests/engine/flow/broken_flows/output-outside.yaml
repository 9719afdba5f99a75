steps:
  - id: build
    run: make
    outputs: [../app]

# output-outside.yaml:4: the output '../app' must lie in the step's own folder. Write it under $PASSGATE_OUT.
