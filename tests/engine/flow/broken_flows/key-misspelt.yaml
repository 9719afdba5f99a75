steps:
  - id: build
    run: make
    ouputs: [app]

# key-misspelt.yaml:4: 'ouputs' is not a key of a step. Did you mean 'outputs'?
