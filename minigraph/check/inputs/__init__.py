"""The check package: inputs."""
