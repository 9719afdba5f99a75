target: host
program: ["{{ params.python }}", model.py]
golden:
  command: ["{{ params.python }}", reference.py]
