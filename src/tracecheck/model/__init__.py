"""Events, runs, findings and reports: the plain data that every other layer shares."""
