"""Finding and cropping faces, splitting people, and storing crops."""
