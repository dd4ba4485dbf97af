"""`make bench-fairness`: what one client's heavy requests do to another client."""
