"""The process around the work: compiled kernels, threads, progress, memory and safe writes."""
