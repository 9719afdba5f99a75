steps:
  - id: cause
    await: note
    examine: environment

# examine-names-a-step-task.yaml:4: the task 'environment' has no function 'examine', so 'examine' cannot name it.
