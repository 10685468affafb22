"""Finding the objects in a picture: the segmenters, and the post-processing that they share."""
