"""kernelrank against PostGraphile and a hand-written route, on the same tables."""
