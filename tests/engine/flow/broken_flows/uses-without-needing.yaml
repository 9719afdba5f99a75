steps:
  - id: build
    run: make
  - id: test
    needs: []
    run: [ls, "{{ steps.build.dir }}"]

# uses-without-needing.yaml:6: step 'test' uses 'build' without needing it. Add it to 'needs'.
