# The search for other copies of the faulty code, and for the callers of what the fix changed.
twins.pattern:
  help: An ast-grep pattern for the faulty code or the crash site. Without one, the search is skipped.
twins.language:
  help: The pattern's language, such as python or cuda. By default, those of the files that the fix changed.
twins.paths:
  type: list
  help: Folders, files or globs to search, from the root. By default, the whole source.
