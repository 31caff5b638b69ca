"""The replies of a TensorBoard backend, made from the repaired history."""
