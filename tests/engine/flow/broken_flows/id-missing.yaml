steps:
  - run: make

# id-missing.yaml:2: this step needs an 'id'.
