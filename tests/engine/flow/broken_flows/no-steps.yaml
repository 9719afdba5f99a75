name: empty

# no-steps.yaml:1: a flow needs 'steps', a list with at least one step.
