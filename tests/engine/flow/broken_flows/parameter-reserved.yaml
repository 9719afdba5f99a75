params: {out: x}
steps:
  - id: build
    run: make
    title: Build

# parameter-reserved.yaml:1: 'out' is a name that passgate uses itself. Choose another.
