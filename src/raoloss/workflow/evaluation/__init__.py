"""How good a model is, or a batch of labels, on rows that were not trained on."""
