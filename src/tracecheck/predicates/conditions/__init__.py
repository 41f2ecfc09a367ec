"""The condition language: three-valued tests on the state of a run."""
