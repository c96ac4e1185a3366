"""Maximum likelihood estimation. Start reading at `fit`."""
