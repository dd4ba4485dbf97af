"""Replies of the SOL-ExecBench leaderboard."""
