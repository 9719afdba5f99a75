# The search for earlier tests that make a test fail. It runs under debug.env.
polluter.test:
  help: The id of a test that passes alone and fails after others. Setting it switches the search on.
polluter.args:
  type: list
  help: The arguments of pytest, or of `python -m unittest`, with which that test fails.
polluter.unittest:
  type: bool
  help: Run the tests with unittest, not pytest.
polluter.python:
  help: The Python that runs the tests. The default is the one on PATH, or passgate's own if only that has pytest.
polluter.repeats:
  type: int
  default: 1
  min: 1
  max: 100
  help: How often an order of tests must pass to count as harmless. Raise it if the failure comes and goes.
polluter.most_runs:
  type: int
  default: 1000
  min: 10
  incidental: true
  help: The search gives up after this many runs of the tests.
