"""A table's whole model as one ONNX file. It is imported only when a file is written."""
