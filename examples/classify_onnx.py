"""Classify one penguin with the graph from: treeforge export penguins.json -o penguins.onnx"""

import numpy as np
import onnxruntime

bird = {
    "island": np.array([["Biscoe"]], object),
    "bill_length_mm": np.array([[48.2]], np.float32),
    "bill_depth_mm": np.array([[14.6]], np.float32),
    "flipper_length_mm": np.array([[219]], np.float32),
    "body_mass_g": np.array([[5200]], np.float32),
    "sex": np.array([[""]], object),  # not known
}
label, probabilities = onnxruntime.InferenceSession("penguins.onnx").run(None, bird)
print(f"{label[0]} {probabilities[0].max():.2f}")
