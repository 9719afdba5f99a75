steps:
  - id: build
    run: make
    needs: [test]
  - id: test
    run: make check

# needs-a-later-step.yaml:4: 'needs' names 'test', which is no earlier step.
