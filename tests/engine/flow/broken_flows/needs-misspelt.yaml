steps:
  - id: build
    run: make
  - id: test
    run: make check
    needs: [biuld]

# needs-misspelt.yaml:6: 'needs' names 'biuld', which is no earlier step. Did you mean 'build'?
