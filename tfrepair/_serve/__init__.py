"""A fake TensorBoard backend over fixtures or logs."""
