"""Keras files and models, which are traced into TensorFlow graphs."""
