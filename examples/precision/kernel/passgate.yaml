precision:
  kernel: ["{{ params.python }}", kernel.py]
  golden: ["{{ params.python }}", golden.py]
