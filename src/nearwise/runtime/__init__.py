"""The process around the work. Nothing here knows of tables or neighbors.

compiling, kernel_cache    Python functions to machine code, kept on disk
threads, blas              our thread pool and its limits; other libraries' pools
memory, cgroups            refusing what cannot fit; a container's limits
progress, files            notices and progress bars; atomic writes
"""
