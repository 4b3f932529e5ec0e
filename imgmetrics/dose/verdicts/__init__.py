"""Judge two doses by a protocol, a pass rate and goals, and only on whole evidence."""
