steps:
  - id: cause
    await: notes

# await-misspelt.yaml:3: 'await' must be one of note, edit. Did you mean 'note'?
