steps:
  - id: build
    run: make
    expect: facts.tests >

# condition-syntax.yaml:4: `{{ facts.tests > }}` cannot be worked out: unexpected 'end of print statement'.
