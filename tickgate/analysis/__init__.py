"""Tools that read run folders and submission files, and need nothing else."""
