"""A fake TensorBoard backend, as files or on a port."""
