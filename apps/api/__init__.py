"""What programs call: the JSON API, its MCP tools, webhook triggers and OTLP."""
