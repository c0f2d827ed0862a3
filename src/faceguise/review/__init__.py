"""The manual filter: a local page for accepting and rejecting generated images."""
