params: {size: 1}
steps:
  - id: build
    run: [make, "{{ params.sise }}"]

# parameter-misspelt.yaml:4: there is no parameter 'sise'. Did you mean 'size'?
