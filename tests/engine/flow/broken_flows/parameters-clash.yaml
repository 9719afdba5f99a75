params:
  a.b: 1
  a_b: 2
steps:
  - id: build
    run: make
    title: Build

# parameters-clash.yaml:3: 'a_b' clashes with the parameter 'a.b'. Rename one.
