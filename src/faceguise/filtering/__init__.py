"""Which generated images to keep."""
