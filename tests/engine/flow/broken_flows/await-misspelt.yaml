steps:
  - id: cause
    await: notes

# await-misspelt.yaml:3: 'await' must be one of note, edit, probe, files. Did you mean 'note'?
