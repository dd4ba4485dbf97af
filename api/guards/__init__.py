"""What every request passes before it is served: who sent it, and whether there is room for it."""
