description: A program on any Linux machine, for triage with AddressSanitizer or valgrind. Set `program`, and a golden side.

sanitize:
  command: ["{{ ['valgrind', '--leak-check=full', '--trace-children=yes'] if params.sanitize.tool == 'valgrind' else none }}",
            "{{ params.program }}"]
  env:
    # A clean run is silent otherwise, and could not be told from one that checked nothing.
    ASAN_OPTIONS: verbosity=1:atexit=1

overflow:
  command: ["{{ params.program }}"]

profile:
  command: ["{{ params.program }}"]
