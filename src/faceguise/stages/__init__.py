"""One short function per DVC stage: read, call, write."""
