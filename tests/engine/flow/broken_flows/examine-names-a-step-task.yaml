steps:
  - id: cause
    await: note
    examine: environment

# examine-names-a-step-task.yaml:4: the task 'environment' has no function 'examine', so it cannot stand under 'examine'.
