# Whole folders, so that a new test needs no line here. scripts/test runs them.
EXTRA_DIST += tests/integration tests/machine tests/testbed
