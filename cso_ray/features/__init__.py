"""From pictures and label images to measurements and features."""
