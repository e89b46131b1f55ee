"""What `compile_model` returns: a model that is called through a request, or without one."""
