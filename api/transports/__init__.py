"""The ways in to /graphql: plain HTTP, server-sent events and WebSockets."""
