params:
  size: {type: int, default: big}
steps:
  - id: build
    run: make
    title: Build

# default-of-wrong-type.yaml:2: 'size' must be a whole number, not 'big'.
