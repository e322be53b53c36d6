"""Networks for tables, and the layers that bin their inputs."""
