"""The MCP server: the API, as tools for a coding assistant."""
