debug:
  build: make -s
  libraries: [build/libtinyops.so]
  command: ["{{ params.python }}", reproduce.py]
  job: ["{{ params.python }}", train.py]
  test: ["{{ params.python }}", -m, unittest, tests.test_empty]
bisect:
  good: v0.1
  carry: [reproduce.py]
polluter:
  test: tests.test_values.Values.test_scale
  unittest: true
twins:
  pattern: launch(blocks_for($N), $$$)
