"""What the command line, the MCP server and the remote worker do with runs. Each operation returns a `Result`."""
