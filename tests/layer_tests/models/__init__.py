"""The models under test.

TensorFlow 1.15 imports `scenario`, `session_export`, `rnn_api`, `keras_forms` and `tf1_catalogue`, so those five
keep to Python 3.7.
"""
