"""All that a course stores: its students, attempts, marks and settings."""
