"""The Starlette app: transport, authentication, limits, caching, GraphiQL and pages."""
