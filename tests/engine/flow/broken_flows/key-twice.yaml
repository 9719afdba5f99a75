steps:
  - id: build
    run: make
    run: make all

# key-twice.yaml:4: 'run' is given twice. Remove one.
