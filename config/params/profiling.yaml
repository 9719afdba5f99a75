# How to profile a Pass.
profile.frame:
  help: A regular expression for the Pass's function, if its class is not named after it.
profile.library:
  type: list
  help: Regular expressions for functions or modules whose time is charged to their callers, as std::'s is.
profile.logging:
  type: list
  default:
    - '^(spdlog|plog|quill|log4cxx|log4cplus|boost::log|absl::(\w+::)?log_internal)::'
    - '(Logger|Log(Message|Manager|Stream|Sink|Writer)(Impl)?)::'
    - '(^|::)(Log|v?syslog|[Ll]og_?(?i:info|debug|trace|warn|warning|line|message|record|write|printf))$'
  locked: true
  help: Regular expressions for the functions that write the log. A gain that is only in them is refused.
profile.frequency:
  type: int
  min: 1
  max: 25000
  help: Samples a second. By default it is chosen to put about 600 in the Pass.
profile.min_samples:
  type: int
  default: 30
  min: 1
  help: The fewest samples inside the Pass that make a profile.
profile.tool:
  choices: [auto, perf, gperftools, py-spy]
  default: auto
  help: >-
    The profiler. With auto it is profile.command if that is set, py-spy for a Python Pass, perf where perf may sample,
    and otherwise gperftools, which needs no privilege.
profile.command:
  type: command
  help: >-
    Another profiler. It runs the workload, which is "$@" or a last item {{ workload }}, and writes folded stacks to the
    file $PASSGATE_PROFILE.
