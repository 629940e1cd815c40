"""Many runs at once, each in a fresh process, on this machine or on a Dask cluster."""
