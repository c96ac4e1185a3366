"""Profile likelihood intervals and curves. Start reading at `endpoints`."""
