"""The parts of ./dev that are too long for a shell script."""
