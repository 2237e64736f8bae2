"""What a key is, and the kernels that hash, sort and group columns of keys."""
