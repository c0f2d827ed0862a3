"""Image quality, recognition scores, intervals and cost."""
