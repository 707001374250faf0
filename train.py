"""The same program as `splicenet train`."""

from splicenet.cli.main import run

if __name__ == "__main__":
    run("train")
