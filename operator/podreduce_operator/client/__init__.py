"""Loading, submitting and following jobs, as a library. It prints nothing."""
