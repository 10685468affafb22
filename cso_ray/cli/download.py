"""The command that fetches the networks' weights ahead of need."""

from cso_ray.cli.display import say


def download() -> None:
    from cso_ray.networks import weights

    for file in weights.download():
        say(f"Ready: {file}")
