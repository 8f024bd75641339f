"""The command line, which parses arguments, calls an operation and prints its result."""
