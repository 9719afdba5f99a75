"""ONNX models: shapes, costs, and how they would fare on an Ascend chip."""
