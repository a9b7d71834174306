"""The dashboard, the REST API and the metrics, over HTTP on this machine alone."""
