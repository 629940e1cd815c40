"""From users' files to the days that a replay sends."""
