step:
  - id: build

# steps-misspelt.yaml:1: 'step' is not a key of a flow. Did you mean 'steps'?
