"""Reading photos, finding faces, splitting people, and storing crops."""
