params: {size: 1}
steps:
  - id: build
    run: make SIZE={{ params.size }}

# template-in-shell.yaml:4: a string 'run' is not templated. Use the variable, such as "$PASSGATE_SIZE", or a list.
