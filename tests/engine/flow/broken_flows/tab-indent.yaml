steps:
	- id: build

# tab-indent.yaml:2: not valid YAML: found character that cannot start any token. Indent with spaces, not tabs.
