steps:
  - id: build
    run: make
  - id: inner
    loop: {back_to: build, until: round > 2, at_most: 3}
  - id: outer
    loop: {back_to: build, until: round > 2, at_most: 3}

# loops-overlap.yaml:7: loops cannot overlap. Go back to a step after the earlier loop.
