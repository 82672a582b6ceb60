"""Writes documents as training shards, and resumes that."""
