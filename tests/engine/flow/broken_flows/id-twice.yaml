steps:
  - id: build
    run: make
  - id: build
    run: make

# id-twice.yaml:4: an earlier step is called 'build' too. Rename one.
