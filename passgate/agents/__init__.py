"""Coding agents: their set-up, their hooks and the MCP server."""
