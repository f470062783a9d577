language: cpython
mcp_servers:
  sales:
    command: node
    args: ["${workspaceFolder}/server.js"]
    trust_hints: true
