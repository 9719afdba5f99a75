# The search for the commit that brought the failure in. It is made if bisect.good is set.
bisect.good:
  help: A commit, tag or branch on which the command passes.
bisect.bad:
  default: HEAD
  help: A later commit on which it fails.
bisect.carry:
  type: paths
  help: Files or folders of the working tree to lay over every commit, such as a script that old commits lack.
bisect.first_parent:
  type: bool
  help: Follow only the first parent of each merge, and so name the merge in place of a commit on its branch.
bisect.max_runs:
  type: int
  default: 1000
  min: 10
  max: 100000
  help: The search stops after this many runs of the command, and names the commits that are left.
