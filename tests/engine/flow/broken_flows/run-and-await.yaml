steps:
  - id: build
    run: make
    await: note

# run-and-await.yaml:2: step 'build' has run and await. Give it one of run, task, await and loop.
