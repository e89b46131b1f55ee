"""Terms as the kernel's layers. `table.py` lists the readers, and `tensors.py` is what they make and take."""
