"""From a model to one with int16 inputs and integer weights."""
