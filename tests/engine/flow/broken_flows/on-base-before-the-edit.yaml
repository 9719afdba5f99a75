steps:
  - id: test
    run: make check
    on_base: [tests/]

# on-base-before-the-edit.yaml:4: 'on_base' lays a candidate's files over the base, so it comes after the edit.
