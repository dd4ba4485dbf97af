"""The GraphQL types by subject, their batch loaders, and the execution of operations."""
