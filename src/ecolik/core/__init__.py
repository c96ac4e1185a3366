"""Types, errors, validation, formatting and numerical constants that every layer shares."""
