"""From features to classes: selection, embedding, k and accuracy; the stored model and its migrations."""
