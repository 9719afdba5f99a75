steps:
  - id: ../build
    run: make

# id-is-a-path.yaml:2: '../build' cannot be a step's id. Use up to 64 letters, digits, - and _.
