"""Keeping secrets out of what passgate writes: `finding` says what is one, and `mask` takes them out of text."""
