steps:
  - id: build
    run: make
  - id: again
    loop: {back_to: build, until: round > 2}

# loop-unbounded.yaml:5: a loop needs 'back_to', 'until' and 'at_most'.
