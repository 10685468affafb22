"""The pretrained networks, on ONNX Runtime, and their weights."""
