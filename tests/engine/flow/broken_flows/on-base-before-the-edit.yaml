steps:
  - id: test
    run: make check
    on_base: [tests/]

# on-base-before-the-edit.yaml:4: 'on_base' uses a candidate's files, so it comes after the edit.
