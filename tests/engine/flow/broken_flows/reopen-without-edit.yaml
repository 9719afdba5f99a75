steps:
  - id: build
    run: make
    on_failure: reopen

# reopen-without-edit.yaml:4: only a step after the edit can reopen it.
