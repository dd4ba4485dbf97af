"""The statements that read runs, groups, boards and what they refer to."""
