steps:
  - id: build
    run: make
    expect: "{{ facts.ok }}"

# condition-in-braces.yaml:4: a condition is written without {{ }}.
