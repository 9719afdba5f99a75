steps:
  - id: build
    run: make
    expect:
      - that: facts.ok

# condition-without-message.yaml:5: a condition needs 'that', and a 'message' for when it does not hold.
