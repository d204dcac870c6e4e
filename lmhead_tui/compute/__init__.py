"""Row streams, the product kernel, precision, devices and memory."""
