"""Classify one penguin with the module from: treeforge export penguins.json -o penguins.py"""

import penguins

bird = {
    "island": "Biscoe",
    "bill_length_mm": 48.2,
    "bill_depth_mm": 14.6,
    "flipper_length_mm": 219,
    "body_mass_g": 5200,
    "sex": None,  # not known
}
print(f"{penguins.predict(bird)} {max(penguins.predict_proba(bird)):.2f}")
