"""Work spread over a Dask cluster. Dask is imported only when a cluster is used."""
